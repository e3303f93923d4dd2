//! Read-only tables, which Lua 5.1 lacks.
//!
//! A script gets an empty *front* whose metatable reads from the real table and refuses writes.
//! Every function that would go around a metatable is guarded, so that the real table is never
//! handed out and the front stays empty.

use crate::lua::{Cursor, LuaError, Ref, Stack, Value};

const REFUSAL: &str = "Attempt to modify a readonly table";
/// The key that marks the metatable of a front. No script can make this value.
const MARK: usize = 1;

/// Guards the functions in `globals`, seals it with all that it holds, and puts it in force.
pub fn seal_globals(stack: &mut Stack<'_>, globals: i32) -> Result<(), LuaError> {
    guard_raw_access(stack, globals)?;
    stack.push_copy(globals);
    complain_of_missing_fields(stack)?;
    seal(stack)?;
    stack.push_copy(-1);
    stack.raw_set_field(globals, "_G")?;
    stack.set_globals();

    // Strings keep their real metatable, and `getmetatable` shows a sealed likeness of it.
    stack.push_bytes("");
    stack.push_metatable(-1);
    stack.push_table(0, 1);
    stack.raw_get_field(globals, "string");
    stack.raw_set_field(-2, "__index")?;
    seal(stack)?;
    stack.raw_set_field(-2, "__metatable")?;
    stack.pop(2);
    Ok(())
}

/// Replaces the table on top with its front, and likewise every table in it.
pub fn seal(stack: &mut Stack<'_>) -> Result<(), LuaError> {
    if push_real(stack, -1) {
        stack.pop(1);
        return Ok(());
    }
    let (real, mut cursor) = (stack.top(), Cursor::default());
    while stack.next(real, &mut cursor) {
        if stack.value(-1) == Value::Table {
            seal(stack)?;
        }
        stack.raw_set(real)?;
    }
    stack.push_table(0, 0);
    stack.push_table(0, 8);
    stack.push_copy(real);
    stack.raw_set_field(-2, "__index")?;
    stack.set_functions(-1, &[("__newindex", |_| Err(LuaError::new(REFUSAL)))])?;
    stack.push_light_userdata(MARK);
    stack.push_bool(true);
    stack.raw_set(-3)?;
    stack.set_metatable(-2);
    stack.replace(real);
    Ok(())
}

/// Makes it an error to read a field that the table on top lacks.
pub fn complain_of_missing_fields(stack: &mut Stack<'_>) -> Result<(), LuaError> {
    stack.push_table(0, 2);
    stack.set_functions(-1, &[("__index", complain)])?;
    stack.push_table(0, 0);
    seal(stack)?;
    stack.raw_set_field(-2, "__metatable")?;
    stack.set_metatable(-2);
    Ok(())
}

/// Puts `real` behind the front that all code has as its globals.
pub fn show_as_globals(stack: &mut Stack<'_>, real: Ref) {
    let top = stack.top();
    stack.push_globals();
    stack.push_metatable(-1);
    stack.push_kept(real);
    stack.raw_overwrite_field(-2, "__index");
    stack.set_top(top);
}

fn complain(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    stack.stringify_number(2);
    Err(match stack.bytes(2) {
        Some(name) => LuaError::new(
            [b"Script attempted to access nonexistent global variable '", name, b"'"].concat(),
        ),
        None => {
            LuaError::new("Second argument to luaProtectedTableError must be a string or number")
        }
    })
}

fn guard_raw_access(stack: &mut Stack<'_>, globals: i32) -> Result<(), LuaError> {
    stack.raw_get_field(globals, "next");
    stack.guard_functions(
        globals,
        &[
            ("next", read_through),
            ("rawget", read_through),
            ("getmetatable", read_through),
            ("rawset", refuse_front),
            ("setmetatable", refuse_front),
        ],
    )?;
    stack.raw_get_field(globals, "next");
    stack.push_closure(pairs, 2);
    stack.raw_set_field(globals, "pairs")?;
    // The table library's other functions write only where there are items, and a front has none.
    stack.raw_get_field(globals, "table");
    stack.guard_functions(-1, &[("insert", refuse_front)])?;
    stack.pop(1);
    Ok(())
}

/// Pushes the table behind the value at `index`, if that is a front.
#[inline]
fn push_real(stack: &mut Stack<'_>, index: i32) -> bool {
    if !stack.is_table_with_metatable(index) {
        return false;
    }
    stack.push_metatable(index);
    stack.push_light_userdata(MARK);
    stack.raw_get(-2);
    if !stack.is_truthy(-1) {
        stack.pop(2);
        return false;
    }
    stack.raw_get_field(-2, "__index");
    stack.replace(-3);
    stack.pop(1);
    true
}

fn read_through(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    if push_real(stack, 1) {
        stack.replace(1);
    }
    Ok(0)
}

fn refuse_front(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    if push_real(stack, 1) { Err(LuaError::bare(REFUSAL)) } else { Ok(0) }
}

/// Its upvalues are Lua's own `next`, which ordinary tables get, and the guarded one.
fn pairs(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
    stack.check_table(1)?;
    let is_front = push_real(stack, 1);
    stack.push_upvalue(if is_front { 2 } else { 1 });
    stack.push_copy(1);
    stack.push_nil();
    Ok(3)
}
