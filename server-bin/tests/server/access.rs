//! Users in their files, and every command of the program against them.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use resp_proto::Frame;

use crate::harness::{Client, Server, status};

fn text(frame: &Frame) -> String {
    match frame {
        Frame::Error(text) => format!("-{}", String::from_utf8_lossy(text)),
        Frame::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(" "),
        other => other.as_bytes().map_or(format!("{other:?}"), |it| it.escape_ascii().to_string()),
    }
}

fn items(frame: &Frame) -> &[Frame] {
    if let Frame::Array(items) = frame { items } else { &[] }
}

/// A value of a map, which RESP2 gives as an array.
fn field<'a>(map: &'a Frame, name: &str) -> &'a Frame {
    let pair = items(map).chunks(2).find(|pair| pair[0].as_bytes() == Some(name.as_bytes()));
    pair.map_or(&Frame::Null, |pair| &pair[1])
}

fn logged_in(server: &Server, login: &str) -> Client<TcpStream> {
    let mut client = server.connect();
    assert_eq!(client.call(&format!("AUTH {login}")), status("OK"));
    client
}

/// The name, `COMMAND INFO` and `COMMAND DOCS` of all that can run.
fn commands(admin: &mut Client<TcpStream>) -> Vec<(String, Frame, Frame)> {
    let names = text(&admin.call("COMMAND LIST"));
    let describe = |name: &str| {
        let info = items(&admin.call(&format!("COMMAND INFO {name}")))[0].clone();
        let docs = items(&admin.call(&format!("COMMAND DOCS {name}")))[1].clone();
        let is_container = !items(&items(&info)[9]).is_empty() && items(&info)[1] != Frame::Int(-1);
        (!is_container).then(|| (name.replace('|', " "), info, docs))
    };
    names.split(' ').filter_map(describe).collect()
}

#[test]
fn no_command_gets_past_a_login_or_a_command_rule() {
    let config = "requirepass s\nuser none on nopass ~* &* -@all\nenable-debug-command yes";
    for (args, expected) in
        [(&["a.conf"][..], "psync"), (&["a.conf", "--sentinel"], "sentinel set")]
    {
        let server = Server::start_with(&[("a.conf", config)], args);
        let commands = commands(&mut logged_in(&server, "s"));
        assert!(commands.iter().any(|(name, ..)| name == expected));
        let (mut stranger, mut powerless) = (server.connect(), logged_in(&server, "none x"));
        for (name, info, _) in commands {
            if ["auth", "hello", "quit", "reset"].contains(&&*name) {
                continue;
            }
            let Frame::Int(arity) = items(&info)[1] else { panic!("{info:?}") };
            let arguments = arity.unsigned_abs() as usize - name.split(' ').count();
            let call = name + &" x".repeat(arguments);
            for (client, code) in [(&mut stranger, "NOAUTH"), (&mut powerless, "NOPERM")] {
                let reply = text(&client.call(&call));
                assert!(reply.starts_with('-') && reply.contains(code), "{call}: {reply}");
            }
        }
    }
}

const FORBIDDEN: &str = "forbidden";

/// The least words for a documented argument, with the empty key; and for each key in it, the least
/// words in which that one is [`FORBIDDEN`].
fn spellings(argument: &Frame) -> (String, Vec<String>) {
    let parts = items(field(argument, "arguments"));
    let (plain, forbidden) = match &*text(field(argument, "type")) {
        "key" => (" ".into(), vec![format!(" {FORBIDDEN}")]),
        "pure-token" => (String::new(), Vec::new()),
        "block" => spellings_of_all(parts),
        "oneof" => (spellings(&parts[0]).0, parts.iter().flat_map(|it| spellings(it).1).collect()),
        _ => (" 1".into(), Vec::new()),
    };
    let token = field(argument, "token").as_bytes().map(|it| format!(" {}", it.escape_ascii()));
    let with_token = |words: String| token.clone().unwrap_or_default() + &words;
    let is_optional = text(field(argument, "flags")).contains("optional");
    let plain = if is_optional { String::new() } else { with_token(plain) };
    (plain, forbidden.into_iter().map(with_token).collect())
}

fn spellings_of_all(arguments: &[Frame]) -> (String, Vec<String>) {
    let (mut plain, mut forbidden) = (String::new(), Vec::<String>::new());
    for (next, with_forbidden) in arguments.iter().map(spellings) {
        forbidden.iter_mut().for_each(|words| *words += &next);
        forbidden.extend(with_forbidden.iter().map(|words| format!("{plain}{words}")));
        plain += &next;
    }
    (plain, forbidden)
}

/// The calls come from the documented syntax, which the check itself does not read.
#[test]
fn no_command_gets_past_a_key_rule() {
    let server = Server::start(&["--user", "u", "on", "nopass", "+@all", "&*", "~"]);
    let (mut admin, mut user) = (server.connect(), logged_in(&server, "u x"));
    // Whatever slips through is only queued.
    assert_eq!(user.call("MULTI"), status("OK"));
    let (mut refused, mut faults) = (0, Vec::new());
    for (name, info, docs) in commands(&mut admin) {
        let calls = spellings_of_all(items(field(&docs, "arguments"))).1;
        let key_specs = text(&items(&info)[8]);
        if calls.is_empty() && !key_specs.is_empty() && !key_specs.contains("not_key") {
            faults.push(format!("{name}: its syntax has no key"));
        }
        for call in calls.iter().map(|arguments| format!("{name}{arguments}")) {
            let reply = text(&user.call(&call));
            let allowed = format!("ACL DRYRUN u {}", call.replace(FORBIDDEN, ""));
            refused += 1;
            if reply != "-NOPERM No permissions to access a key"
                || admin.call(&allowed) != status("OK")
            {
                faults.push(format!("{call}: {reply}"));
            }
        }
    }
    assert!(faults.is_empty() && refused > 200, "{refused} calls: {faults:#?}");
}

#[test]
fn the_acl_file_is_loaded_whole_or_not_at_all_and_saved() {
    let users =
        "\u{feff}# Staff\r\nUSER  ann\ton >\"pw\" ~* +@all\r\n\r\nuser bob on nopass +ping\r\n";
    let args = ["--aclfile", "users.acl", "--requirepass", "s"];
    let server = Server::start_with(&[("users.acl", users)], &args);
    let path = server.dir.path().join("users.acl");
    let (mut ann, mut bob) = (logged_in(&server, "ann \"pw\""), logged_in(&server, "bob x"));
    assert!(text(&server.connect().call("PING")).starts_with("-NOAUTH"));

    fs::write(&path, "user ann off\nuser cy on hunter2\n").unwrap();
    let refusal = text(&ann.call("ACL LOAD"));
    assert!(refusal.contains("users.acl, line 2: user: rule 2: Syntax error"), "{refusal}");
    assert_eq!(text(&ann.call("ACL USERS")), "ann bob default");

    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    assert_eq!(ann.call("ACL SETUSER cy (+get ~a*)"), status("OK"));
    let listed = ann.call("ACL LIST");
    assert_eq!([ann.call("ACL SAVE"), ann.call("ACL LOAD")], [status("OK"), status("OK")]);
    assert_eq!(ann.call("ACL LIST"), listed);
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(bob.call("PING"), status("PONG"));

    fs::write(&path, "user ann on nopass +acl\nuser default on nopass +@all").unwrap();
    assert_eq!(ann.call("ACL LOAD"), status("OK"));
    assert_eq!(bob.reply(), None);
    assert!(text(&ann.call("PING")).starts_with("-NOPERM"));
    assert!(text(&server.connect().call("PING")).starts_with("-NOAUTH"));
    assert!(!server.log().contains("hunter2"));
}
