//! Making the tables of decoded arrays and maps.
//!
//! Redis starts from an empty table, which is rebuilt at every power of two. A script can see how a
//! table is laid out, by `pairs` and by `#` when it has holes. So the first members wait on the
//! stack, and the table is then made once, just as it would have grown.

use crate::lua::{LuaError, Stack, Value};

/// The most members that wait for their table.
const MOST_WAITING: i32 = 64;
/// Above this, none wait: the stack is needed for nesting.
const HIGHEST_TOP: i32 = 512;

/// An array whose items are being pushed.
pub struct ArrayBuilder {
    len: i32,
    has_table: bool,
}

impl ArrayBuilder {
    pub fn new() -> Self {
        Self { len: 0, has_table: false }
    }

    /// Takes the value on top as the next item.
    #[inline]
    pub fn add(&mut self, stack: &mut Stack<'_>) -> Result<(), LuaError> {
        self.len += 1;
        if self.has_table {
            return stack.raw_set_at(-2, self.len);
        }
        if stack.value(-1) == Value::Nil {
            stack.pop(1);
            self.make_table(stack, self.len - 1)?;
            stack.push_nil();
            return stack.raw_set_at(-2, self.len);
        }
        if self.len == MOST_WAITING || stack.top() > HIGHEST_TOP {
            self.make_table(stack, self.len)?;
        }
        Ok(())
    }

    /// Leaves the table on top.
    #[inline]
    pub fn finish(mut self, stack: &mut Stack<'_>) -> Result<(), LuaError> {
        if self.has_table { Ok(()) } else { self.make_table(stack, self.len) }
    }

    fn make_table(&mut self, stack: &mut Stack<'_>, items: i32) -> Result<(), LuaError> {
        self.has_table = true;
        let first = stack.top() - items + 1;
        stack.push_table(if items == 0 { 0 } else { (items as usize).next_power_of_two() }, 0);
        for position in 1..=items {
            stack.push_copy(first + position - 1);
            stack.raw_set_at(-2, position)?;
        }
        lower_table(stack, first);
        Ok(())
    }
}

/// A map whose keys and values are being pushed.
pub struct MapBuilder {
    waiting: i32,
    has_table: bool,
}

impl MapBuilder {
    pub fn new() -> Self {
        Self { waiting: 0, has_table: false }
    }

    /// Takes the value on top, and the key below it.
    #[inline]
    pub fn add(&mut self, stack: &mut Stack<'_>) -> Result<(), LuaError> {
        if self.has_table {
            return stack.raw_set(-3);
        }
        self.waiting += 1;
        // Another key may be an error, which must not wait.
        if stack.bytes(-2).is_none() || self.waiting == MOST_WAITING || stack.top() > HIGHEST_TOP {
            self.make_table(stack)?;
        }
        Ok(())
    }

    /// Leaves the table on top.
    #[inline]
    pub fn finish(mut self, stack: &mut Stack<'_>) -> Result<(), LuaError> {
        if self.has_table { Ok(()) } else { self.make_table(stack) }
    }

    fn make_table(&mut self, stack: &mut Stack<'_>) -> Result<(), LuaError> {
        self.has_table = true;
        let (first, len) = (stack.top() - 2 * self.waiting + 1, self.waiting as usize);
        let key_index = |field: usize| first + 2 * field as i32;
        let mut hashes = [0; MOST_WAITING as usize];
        // Only distinct strings with values each take a node. Any other table is left to grow.
        let is_regular = (0..len).all(|field| {
            let Some(hash) = stack.string_hash(key_index(field)) else { return false };
            hashes[field] = hash;
            !hashes[..field].contains(&hash) && stack.value(key_index(field) + 1) != Value::Nil
        });
        let order = insertion_order(&hashes[..if is_regular { len } else { 0 }]);
        stack.push_table(0, if is_regular { len } else { 0 });
        for &field in &order[..len] {
            stack.push_copy(key_index(field.into()));
            stack.push_copy(key_index(field.into()) + 1);
            stack.raw_set(-3)?;
        }
        lower_table(stack, first);
        Ok(())
    }
}

/// Puts the table on top in place of its members, which start at the index `first`.
fn lower_table(stack: &mut Stack<'_>, first: i32) {
    if first < stack.top() {
        stack.replace(first);
        stack.set_top(first);
    }
}

/// The order in which the keys with these `hashes` enter the last nodes of a table that grows.
///
/// When its nodes are all taken, Lua doubles them and enters the keys again, from the last node to
/// the first. A key goes to the node that its hash names. If that is taken, the last free node goes
/// to the holder if it does not belong there, and otherwise to the new key.
fn insertion_order(hashes: &[u32]) -> [u8; MOST_WAITING as usize] {
    const FREE: u8 = u8::MAX;
    let mut order = std::array::from_fn(|key| key as u8);
    let mut len = 2;
    while len < hashes.len() {
        let home = |key: u8| hashes[usize::from(key)] as usize & (len - 1);
        let (mut nodes, mut last_free) = ([FREE; MOST_WAITING as usize], len - 1);
        for &key in &order[..len] {
            let node = home(key);
            let holder = nodes[node];
            if holder == FREE {
                nodes[node] = key;
                continue;
            }
            while nodes[last_free] != FREE {
                last_free -= 1;
            }
            (nodes[node], nodes[last_free]) =
                if home(holder) == node { (holder, key) } else { (key, holder) };
        }
        order[..len].iter_mut().zip(nodes[..len].iter().rev()).for_each(|(to, key)| *to = *key);
        len *= 2;
    }
    order
}
