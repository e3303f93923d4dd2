//! Runs Lua source for tests, with the libraries but without the sandbox.

use super::{Lua, Value};

/// A state with the libraries open.
pub fn state() -> Lua {
    let mut lua = Lua::new(64 << 20);
    lua.enter(crate::libraries::open).unwrap();
    lua
}

/// What `source` returns, or `error: ` and its error; see [`run_in`].
pub fn run(source: &str) -> String {
    run_in(&mut state(), source)
}

/// The results are joined by `, `. Bytes outside ASCII show as `\xff`, and a table as `table`.
pub fn run_in(lua: &mut Lua, source: &str) -> String {
    lua.enter(|stack| {
        let outcome =
            stack.load(source.as_bytes(), c"@user_script").and_then(|()| stack.call(0, None));
        let indexes = 1..=stack.top();
        let show = |index| {
            stack.stringify_number(index);
            match stack.value(index) {
                Value::String(bytes) => bytes.iter().map(|&byte| show_byte(byte)).collect(),
                Value::Bool(value) => value.to_string(),
                _ => stack.type_name(index).to_owned(),
            }
        };
        let shown = indexes.map(show).collect::<Vec<String>>().join(", ");
        if outcome.is_ok() { shown } else { format!("error: {shown}") }
    })
}

fn show_byte(byte: u8) -> String {
    if matches!(byte, b' '..=b'~') { char::from(byte).into() } else { format!("\\x{byte:02x}") }
}
