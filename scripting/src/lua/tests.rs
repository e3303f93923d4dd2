use std::sync::Arc;

use super::testing::{run, run_in, state};
use super::{Cursor, Function, Lua, LuaError, Stack, Value};

fn with(function: Function) -> Lua {
    let mut lua = state();
    lua.enter(|stack| {
        stack.push_globals();
        stack.set_functions(1, &[("f", function)]).unwrap();
    });
    lua
}

#[test]
fn values_cross_in_both_directions() {
    let mut lua = with(|stack| {
        let seen: Vec<_> = (1..=8).map(|index| format!("{:?}", stack.value(index))).collect();
        stack.push_bytes(seen.join(" "));
        stack.push_bool(true);
        stack.push_number(0.5);
        stack.push_nil();
        stack.push_light_userdata(0);
        Ok(5)
    });
    assert_eq!(
        run_in(&mut lua, "return f(false, 2, 'a', {}, f, coroutine.create(function() end), nil)"),
        "Bool(false) Number(2.0) String([97]) Table Function Coroutine Nil Nil, true, 0.5, nil, userdata"
    );
}

#[test]
fn tables_are_walked_in_the_order_of_next() {
    let mut lua = with(|stack| {
        let (mut cursor, mut position) = (Cursor::default(), 0);
        stack.push_table(0, 0);
        while stack.next(1, &mut cursor) {
            stack.pop(1);
            position += 1;
            stack.raw_set_at(2, position)?;
        }
        Ok(1)
    });
    let source = "local t = {} for i = 1, 300 do
        t[i % 3 == 0 and 'k' .. i or i % 7 == 0 and i / 2 or i] = i  t[i - 5] = i % 4 > 0 and i or nil
        local keys, n = f(t), 0
        for key in pairs(t) do n = n + 1 assert(keys[n] == key) end
        assert(#keys == n)
    end return 'same'";
    assert_eq!(run_in(&mut lua, source), "same");
}

#[test]
fn errors_read_as_those_of_luas_own_functions() {
    let mut lua = with(|stack| match stack.check_integer(1)? {
        1 => Err(LuaError::new("one")),
        _ => stack.raw_set(2).map(|()| 0),
    });
    assert_eq!(run_in(&mut lua, "f('1')"), "error: user_script:1: one");
    assert_eq!(run_in(&mut lua, "f(2, {}, 0/0, 1)"), "error: table index is NaN");
    assert_eq!(run_in(&mut lua, "f()"), run("local f = math.abs f()"));
}

#[test]
fn running_out_of_memory_drops_what_rust_owns() {
    let mut lua = with(|stack| {
        let _owned = stack.with_data(|_, count: &mut Arc<()>| count.clone());
        stack.call(0, None)?;
        stack.push_table(0, 0);
        for position in 1.. {
            stack.push_table(100, 0);
            stack.raw_set_at(-2, position)?;
        }
        Ok(0)
    });
    lua.set_memory_limit(1 << 20);
    for source in ["f(function() string.rep('x', 2^30) end)", "f(function() end)"] {
        assert_eq!(run_in(&mut lua, source), "error: not enough memory");
    }
    lua.enter(|stack| {
        stack.with_data(|_, count: &mut Arc<()>| assert_eq!(Arc::strong_count(count), 1))
    });
}

#[test]
fn a_full_stack_and_endless_recursion_are_errors() {
    fn recurse(stack: &mut Stack<'_>) -> Result<usize, LuaError> {
        stack.reserve(1)?;
        recurse(stack).map(|depth| std::hint::black_box(depth + 1))
    }
    assert_eq!(run_in(&mut with(recurse), "f()"), "error: C stack overflow");
    let mut lua = with(|stack| {
        loop {
            stack.reserve(1)?;
            stack.push_nil();
        }
    });
    assert_eq!(run_in(&mut lua, "f()"), "error: user_script:1: stack overflow");
}

#[test]
fn closures_keep_their_upvalues() {
    let mut lua = with(|stack| {
        stack.push_closure(
            |stack| {
                stack.push_upvalue(2);
                Ok(1)
            },
            2,
        );
        Ok(1)
    });
    assert_eq!(run_in(&mut lua, "local g = f('a', 'b') collectgarbage() return g()"), "b");
}

#[test]
fn bytecode_is_not_loaded() {
    let mut lua = with(|stack| {
        let source = stack.check_bytes(1)?;
        stack.load(source, c"=code").map(|()| 1)
    });
    let refusal = run_in(&mut lua, "return f(string.dump(function() end))");
    assert_eq!(refusal, "error: code:1: unexpected symbol near 'char(27)'");
}

#[test]
#[should_panic(expected = "pinned")]
fn a_borrowed_string_cannot_be_popped() {
    state().enter(|stack| {
        stack.push_bytes("text");
        assert_eq!(stack.pin_bytes(1).map(Value::String), Some(stack.value(1)));
        stack.pop(1);
    });
}
