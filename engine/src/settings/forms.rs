//! Values with a form of their own. Each function checks one, and returns it as `CONFIG GET` shows it.

use std::net::IpAddr;

use super::SettingError;
use super::syntax::{choose, join, parse_number, parse_size, words};

type Checked = Result<Vec<u8>, SettingError>;

fn require(holds: bool, value: &[u8], otherwise: &str) -> Checked {
    if holds { Ok(value.to_vec()) } else { Err(otherwise.into()) }
}

/// Moves a number into the range that Redis really uses, which is narrower than what it accepts.
pub(super) fn clamp(value: &[u8], min: i64, max: i64) -> Checked {
    Ok(join(parse_number::<i64>(value).map(|n| n.clamp(min, max))))
}

pub(super) fn array_slice_size(value: &[u8]) -> Checked {
    let holds = parse_number(value).is_some_and(u64::is_power_of_two);
    require(holds, value, "array-slice-size must be a power of two")
}

/// A name inside `dir`; `kind` is "filename" or "dirname".
pub(super) fn base_name(value: &[u8], setting: &str, kind: &str) -> Checked {
    let is_path = value.contains(&b'/') || value.contains(&b'\\');
    require(!is_path, value, &format!("{setting} can't be a path, just a {kind}"))
}

pub(super) fn nonempty_base_name(value: &[u8], setting: &str, kind: &str) -> Checked {
    require(!value.is_empty(), value, &format!("{setting} can't be empty"))?;
    base_name(value, setting, kind)
}

pub(super) fn hostname(value: &[u8]) -> Checked {
    require(value.len() < 256, value, "Hostnames must be less than 256 characters")?;
    let holds = value.iter().all(|b| b.is_ascii_alphanumeric() || b"-.".contains(b));
    require(holds, value, "Hostnames may only contain alphanumeric characters, hyphens or dots")
}

pub(super) fn announced_ip(value: &[u8]) -> Checked {
    if parse_number::<IpAddr>(value).is_some() {
        return Ok(value.to_vec());
    }
    let too_long = "Hostnames for cluster-announce-ip must be less than 46 characters";
    hostname(&require(value.len() < 46, value, too_long)?)
}

pub(super) fn node_name(value: &[u8]) -> Checked {
    const RESERVED: &[u8] = b" !\"#$%&'()*+,:;<=>?@[\\]^{|}~";
    let holds = !value.iter().any(|b| b.is_ascii_control() || RESERVED.contains(b));
    require(holds, value, "Announced human node name contained invalid character")
}

pub(super) fn master_address(value: &[u8]) -> Checked {
    match words(value)[..] {
        _ if value.is_empty() || value.eq_ignore_ascii_case(b"no one") => Ok(Vec::new()),
        [_, port] => require(parse_number::<u16>(port).is_some(), value, "Invalid master port"),
        _ => Err("wrong number of arguments".into()),
    }
}

pub(super) fn save_points(value: &[u8]) -> Checked {
    let numbers: Option<Vec<i64>> = words(value).into_iter().map(parse_number).collect();
    let is_point = |pair: &[i64]| matches!(pair, [(1..), (0..)]);
    Ok(join(numbers.filter(|n| n.chunks(2).all(is_point)).ok_or("Invalid save parameters")?))
}

pub(super) fn size_or_percent(value: &[u8]) -> Checked {
    const MALFORMED: &str = "argument must be a memory or percent value";
    let Some(percent) = value.strip_suffix(b"%") else {
        return Ok(join([parse_size(value).ok_or(MALFORMED)?]));
    };
    match parse_number::<u64>(percent).ok_or(MALFORMED)? {
        0 => Ok("0".into()),
        percent @ 1..=100 => Ok(format!("{percent}%").into()),
        _ => Err("percentage argument must be less or equal to 100".into()),
    }
}

pub(super) fn oom_score_mode(value: &[u8]) -> Checked {
    Ok(if value == b"relative" { b"yes" } else { value }.to_vec())
}

pub(super) fn oom_scores(value: &[u8]) -> Checked {
    let words = words(value);
    require(words.len() == 3, value, "wrong number of arguments")?;
    let score = |word| parse_number(word).filter(|n: &i32| (-2000..=2000).contains(n));
    let scores: Option<Vec<_>> = words.into_iter().map(score).collect();
    Ok(join(
        scores.ok_or("Invalid oom-score-adj-values, elements must be between -2000 and 2000.")?,
    ))
}

pub(super) fn percentiles(value: &[u8]) -> Checked {
    let percentile = |word| match parse_number(word).filter(|n: &f64| !n.is_nan()) {
        Some(n @ 0.0..=100.0) => Ok((n * 1e6).round() / 1e6),
        Some(_) => {
            Err("latency-tracking-info-percentiles parameters should sit between [0.0,100.0]")
        }
        None => Err("Invalid latency-tracking-info-percentiles parameters"),
    };
    Ok(join(words(value).into_iter().map(percentile).collect::<Result<Vec<_>, _>>()?))
}

pub(super) fn title_template(value: &[u8]) -> Checked {
    const VARIABLES: [&str; 7] =
        ["title", "listen-addr", "server-mode", "config-file", "port", "tls-port", "unixsocket"];
    let rest = String::from_utf8_lossy(value).replace("{{", "_");
    let rest = VARIABLES.iter().fold(rest, |rest, name| rest.replace(&format!("{{{name}}}"), "_"));
    let holds = !rest.contains('{') && !rest.trim().is_empty();
    require(holds, value, "template format is invalid or contains unknown variables")
}

/// The flags that a list names, in the order of `choices`, whose first word stands for no flag.
fn flags(choices: &[&'static str], value: &[u8]) -> Result<Vec<&'static str>, SettingError> {
    let named = value.split(|&byte| byte == b' ').map(|word| choose(choices, word));
    let named = named.collect::<Result<Vec<_>, _>>()?;
    let flags: Vec<_> = choices[1..].iter().copied().filter(|flag| named.contains(flag)).collect();
    Ok(if flags.is_empty() { vec![choices[0]] } else { flags })
}

pub(super) fn shutdown_flags(value: &[u8]) -> Checked {
    match &flags(&["default", "save", "nosave", "now", "force"], value)?[..] {
        ["save", "nosave", ..] => {
            Err("shutdown options SAVE and NOSAVE can't be used simultaneously".into())
        }
        flags => Ok(join(flags)),
    }
}

pub(super) fn slot_statistics(value: &[u8]) -> Checked {
    match &flags(&["no", "yes", "cpu", "net", "mem"], value)?[..] {
        ["yes", ..] | ["cpu", "net", "mem"] => Ok("yes".into()),
        flags => Ok(join(flags)),
    }
}
