//! Takes replies apart.

use std::collections::BTreeMap;

use resp_proto::Frame;

/// The items of a collection, or nothing.
pub fn children(frame: &Frame) -> Vec<&Frame> {
    match frame {
        Frame::Array(items) | Frame::Set(items) | Frame::Push(items) => items.iter().collect(),
        Frame::Map(pairs) => pairs.iter().flat_map(|(name, value)| [name, value]).collect(),
        _ => Vec::new(),
    }
}

/// The strings and integers of a reply, however they are nested.
pub fn words(frame: &Frame) -> Vec<Vec<u8>> {
    match (frame, frame.as_bytes()) {
        (Frame::Int(number), _) => vec![number.to_string().into()],
        (_, Some(bytes)) => vec![bytes.to_vec()],
        _ => children(frame).into_iter().flat_map(words).collect(),
    }
}

/// Those words with spaces between them. A null is empty.
pub fn text(frame: &Frame) -> String {
    String::from_utf8_lossy(&words(frame).join(&b' ')).into_owned()
}

/// A reply of names and values, as `CONFIG GET` and `SENTINEL MASTER` give.
pub fn fields(frame: &Frame) -> BTreeMap<String, String> {
    children(frame).as_chunks().0.iter().map(|[name, value]| (text(name), text(value))).collect()
}

/// The `name:value` lines of `INFO` or `CLUSTER INFO`.
pub fn info_fields(frame: &Frame) -> BTreeMap<String, String> {
    let text = text(frame);
    let pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.map(|(name, value)| (name.into(), value.into())).collect()
}
