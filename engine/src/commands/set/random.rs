//! Members chosen by chance.

use smallvec::SmallVec;
use store_core::Elements;

use super::{reply_set, set, set_mut};
use crate::EffectWord;
use crate::commands::collection::{Draw, pop_count, reply_element, reply_element_or_null, shrank};
use crate::commands::prelude::*;

pub const COMMANDS: &[Spec] = &[SRANDMEMBER, SPOP];

const SRANDMEMBER: Spec = Spec::new("srandmember", srandmember)
    .arity(-2)
    .flags(&[Flag::ReadOnly, Flag::Brief])
    .key_at(1, KeyUse::READ)
    .tips(tips::VARIES)
    .doc(
        "1.0.0",
        "key [count:int]",
        "Gives random members of a set, which may repeat if the count is negative.",
    );

fn srandmember(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    let (key, mut rng) = (args.key()?, fastrand::Rng::new());
    let draw = match args.len() {
        0 => {
            reply_element_or_null(out, set(cx, key)?.random(&mut rng));
            return Ok(());
        }
        1 => Draw::parse(&mut args)?,
        _ => return Err(CmdError::SYNTAX),
    };
    let set = set(cx, key)?;
    out.array(draw.count(set.len())?);
    let all = set.iter().map(|member| (member, ()));
    let random = || (set.random(&mut rng).expect("nothing is drawn from an empty set"), ());
    draw.reply(out, set.len(), all, random, |out, member, ()| reply_element(out, member));
    Ok(())
}

const SPOP: Spec = Spec::new("spop", spop)
    .arity(-2)
    .flags(&[Flag::Write, Flag::Fast])
    .key_at(1, KeyUse::TAKE)
    .tips(tips::VARIES)
    .doc("1.0.0", "key [count:int]", "Takes random members from a set.");

fn spop(cx: &mut Cx<'_>, mut args: Args<'_>, out: &mut ReplyBuf) -> Result<(), CmdError> {
    if args.len() > 2 {
        return Err(CmdError::SYNTAX);
    }
    let (key, count) = (args.key()?, pop_count(&mut args)?);
    let is_journalled = cx.engine.journal.is_on();
    let mut set = set_mut(cx, key)?;
    let len = set.view().len();
    let wanted = count.unwrap_or(1).min(len);
    match count {
        None if len == 0 => out.null(),
        None => {}
        Some(_) if wanted == 0 || wanted < len => out.set(wanted),
        Some(_) => {
            reply_set(out, set.view());
            set.clear();
            shrank(cx, key, Event::SPop, len, true);
            cx.effect_removal(key);
            return Ok(());
        }
    }
    let (mut rng, mut taken) = (fastrand::Rng::new(), SmallVec::<[u8; 64]>::new());
    for _ in 0..wanted {
        set.pop(&mut rng, |member| {
            reply_element(out, member);
            if is_journalled {
                let end = taken.len();
                taken.resize(end + member.packed_len(), 0);
                member.write(&mut taken[end..]);
            }
        });
    }
    if wanted > 0 {
        shrank(cx, key, Event::SPop, wanted, wanted == len);
        cx.effect(effect!["SREM", key].into_iter().chain(Elements(&taken).map(EffectWord::from)));
    }
    Ok(())
}
