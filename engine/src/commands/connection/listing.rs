//! Describing clients, a line each. Tools parse these lines, so the fields and their order are
//! Redis's; those for buffers and features that do not exist here are constant.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::client::FLAGS;
use super::tracking::shown_redirect;
use crate::client::{ClientHandle, Link};
use crate::commands::prelude::*;
use crate::error::until_nul;
use crate::tracking::Mode;

pub const INFO: Spec = Spec::new("info", info).arity(2).flags(FLAGS).tips(tips::VARIES).doc(
    "6.2.0",
    "",
    "Describes this connection.",
);

fn info(cx: &mut Cx<'_>, _: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let caller = cx.client.handle.clone();
    reply_with_lines(cx, &[caller], out);
    Ok(())
}

pub const LIST: Spec =
    Spec::new("list", list).arity(-2).flags(FLAGS).flags(&[Flag::Admin]).tips(tips::VARIES).doc(
        "2.4.0",
        "[TYPE (NORMAL | MASTER | REPLICA | PUBSUB)] [ID client-id:int...]",
        "Describes every connection, those of one type, or those with the given numbers.",
    );

fn list(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let mut clients = Vec::new();
    if args.len() > 1 && args.flag("ID") {
        while !args.is_empty() {
            let id = args.int().or(Err(CmdError::new("ERR Invalid client ID")))?;
            clients.extend(cx.engine.clients.get(id));
        }
    } else {
        clients = cx.engine.clients.all();
        if args.len() == 2 && args.flag("TYPE") {
            let wanted = ClientType::read(&mut args)?;
            clients.retain(|client| ClientType::of(client) == wanted);
        }
    }
    args.end()?;
    reply_with_lines(cx, &clients, out);
    Ok(())
}

/// What `CLIENT LIST` and `CLIENT KILL` can filter by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ClientType {
    Normal,
    Master,
    Replica,
    PubSub,
}

impl ClientType {
    pub fn read(args: &mut Args<'_>) -> Result<Self, CmdError> {
        let names = [
            ("NORMAL", Self::Normal),
            ("MASTER", Self::Master),
            ("REPLICA", Self::Replica),
            ("SLAVE", Self::Replica),
            ("PUBSUB", Self::PubSub),
        ];
        match args.one_of(&names) {
            Some(client_type) => Ok(client_type),
            None => Err(CmdError::quoting("ERR Unknown client type '", args.bytes()?, "'")),
        }
    }

    pub fn of(client: &ClientHandle) -> Self {
        let activity = client.status.lock().activity;
        match activity.link {
            Some(Link::Master) => Self::Master,
            Some(Link::Replica) => Self::Replica,
            None if activity.is_subscribed() => Self::PubSub,
            None => Self::Normal,
        }
    }
}

/// The whole seconds from `then` to `now`, each rounded down first as in Redis.
pub(super) fn seconds_between(then: Millis, now: Millis) -> i64 {
    (now.0 / 1000 - then.0 / 1000).max(0)
}

fn reply_with_lines(cx: &mut Cx<'_>, clients: &[Arc<ClientHandle>], out: &mut ReplyBuf) {
    cx.client.publish(cx.engine, out);
    let mut text = String::new();
    for client in clients {
        text += &describe(cx, client);
        // Repeating an id can ask for any amount of text. This much already ends the connection.
        if text.len() > cx.client.activity.class.max_bytes(cx.settings()) {
            break;
        }
    }
    out.verbatim(b"txt", text);
}

/// Its line of `CLIENT LIST`.
pub fn describe(cx: &Cx<'_>, client: &ClientHandle) -> String {
    let unsent = client.unsent_bytes();
    let status = client.status.lock();
    let (peer, activity) = (&client.peer, &status.activity);
    let is_tripped = client.is_watch_tripped.load(Ordering::Relaxed);
    let letters = [
        (activity.is_monitor, 'O'),
        (activity.link == Some(Link::Replica), 'S'),
        (activity.link == Some(Link::Master), 'M'),
        (activity.is_subscribed(), 'P'),
        (activity.queued.is_some(), 'x'),
        (status.waiter.is_some() || activity.is_paused, 'b'),
        (activity.tracking.is_on(), 't'),
        (client.is_redirect_broken.load(Ordering::Relaxed), 'R'),
        (activity.tracking.mode == Mode::Broadcast, 'B'),
        (is_tripped, 'd'),
        (peer.is_unix, 'U'),
        (activity.reads_replicas, 'r'),
        (activity.no_evict, 'e'),
        (activity.no_touch, 'T'),
    ];
    let flags: String = letters.iter().filter(|(is_set, _)| *is_set).map(|(_, c)| c).collect();
    let shown = |label| String::from_utf8_lossy(until_nul(label));
    let [sub, psub, ssub] = activity.subscriptions;
    let commands = cx.engine.commands.all();
    format!(
        "id={id} addr={addr} laddr={laddr} fd={fd} name={name} age={age} idle={idle} \
         flags={flags} db={db} sub={sub} psub={psub} ssub={ssub} multi={multi} watch={watch} \
         qbuf={unread} qbuf-free={spare} argv-mem=0 multi-mem={queued} rbs=0 rbp=0 obl=0 oll=0 omem={unsent} omem-shared=0 \
         omem-unshared={unsent} tot-mem={memory} events={events} cmd={cmd} user={user} \
         redir={redir} resp={resp} lib-name={lib_name} lib-ver={lib_ver} io-thread=0 \
         tot-net-in={net_in} tot-net-out={net_out} tot-cmds={cmds} read-events={turns} \
         avg-pipeline-len-sum={cmds} avg-pipeline-len-cnt={pipelines}\n",
        id = client.id,
        addr = peer.address,
        laddr = peer.local_address,
        fd = peer.fd,
        name = shown(&status.name),
        age = seconds_between(client.connected_at, cx.now()),
        idle = seconds_between(activity.last_active, cx.now()),
        flags = if flags.is_empty() { "N" } else { &flags },
        db = activity.db,
        multi = activity.queued.map_or(-1, |queued| queued as i64),
        watch = if is_tripped { 0 } else { activity.watched },
        queued = activity.queued_bytes,
        unread = activity.unread_bytes,
        spare = activity.input_buffer_bytes.saturating_sub(activity.unread_bytes),
        redir = shown_redirect(&activity.tracking),
        memory = activity.memory_bytes(unsent),
        events = if unsent > 0 { "rw" } else { "r" },
        cmd = activity.last_command.map_or("NULL", |id| &commands[id].full_name),
        user = shown(status.user.as_deref().unwrap_or(b"(superuser)")),
        resp = activity.protocol as u8,
        lib_name = shown(&status.library_name),
        lib_ver = shown(&status.library_version),
        net_in = activity.input_bytes + activity.unread_bytes as u64,
        net_out = activity.output_bytes,
        cmds = activity.commands,
        turns = activity.turns,
        pipelines = activity.turns_with_commands,
    )
}

#[cfg(test)]
mod tests {
    use crate::transcript::check;

    #[test]
    fn a_line_has_the_fields_of_redis_in_their_order() {
        check(
            r"
            a> CLIENT SETNAME web         | +OK
            a> CLIENT SETINFO LIB-NAME py | +OK
            a> SELECT 3                   | +OK
            clock +2000ms
            a> CLIENT INFO | $... id=1 addr=127.0.0.1:5000 laddr=127.0.0.1:6379 fd=9 name=web age=2 idle=0 flags=N db=3 sub=0 psub=0 ssub=0 multi=-1 watch=0 qbuf=13 qbuf-free=0 argv-mem=0 multi-mem=0 rbs=0 rbp=0 obl=0 oll=0 omem=0 omem-shared=0 omem-unshared=0 tot-mem=5120 events=r cmd=client|info user=default redir=-1 resp=2 lib-name=py lib-ver= io-thread=0 tot-net-in=71 tot-net-out=0 tot-cmds=3 read-events=4 avg-pipeline-len-sum=3 avg-pipeline-len-cnt=3\n
            clock +5000ms
            b> CLIENT LIST | $... id=1 ... name=web age=7 idle=5 ... cmd=client|info ...\nid=2 ... cmd=client|list ...\n
            ",
        );
    }

    #[test]
    fn lists_by_type_or_by_id() {
        check(
            r"
            a> PING                        | +PONG
            b> CLIENT LIST TYPE normal     | $... id=1 ...\nid=2 ...
            b> CLIENT LIST TYPE slave      | $0
            b> CLIENT LIST ID 2 7 1        | $... id=2 ...\nid=1 ...
            b> CLIENT LIST ID 0 -1         | $0
            b> CLIENT LIST ID 1 x          | -ERR Invalid client ID
            b> CLIENT LIST TYPE odd        | -ERR Unknown client type 'odd'
            b> CLIENT LIST TYPE normal ID 1 | -ERR syntax error
            b> CLIENT LIST ID              | -ERR syntax error
            b> HELLO 3                     | %7 ...
            b> CLIENT LIST TYPE pubsub     | =4 txt:
            ",
        );
    }
}
