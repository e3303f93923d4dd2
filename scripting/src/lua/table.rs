//! Tables, read and written raw: no metamethod runs. Each `table` is an index on the stack.

use mlua_sys as ffi;

use super::layout::{Slot, Table};
use super::{LuaError, Stack, Value};

/// Size hints above this are cut down, so that no claimed length can pass the memory limit by much.
const LARGEST_HINT: usize = 1 << 16;

/// How far [`Stack::next`] has come; the default is the start.
#[derive(Debug, Default)]
pub struct Cursor(usize);

impl Cursor {
    /// How many slots of the table it has passed, empty ones too.
    pub fn slots_passed(&self) -> usize {
        self.0
    }
}

/// A value that the state keeps until [`Stack::release`].
#[derive(Debug, Clone, Copy)]
pub struct Ref(i32);

impl Stack<'_> {
    /// Pushes a new table with room for so many items in sequence, and so many other fields.
    #[inline]
    pub fn push_table(&mut self, items: usize, fields: usize) {
        let hint = |count: usize| count.min(LARGEST_HINT) as i32;
        self.make_room(1);
        // SAFETY: there is room, and the sizes are too small to be refused.
        unsafe { ffi::lua_createtable(self.raw(), hint(items), hint(fields)) };
    }

    /// Pushes the table of globals.
    pub fn push_globals(&mut self) {
        self.make_room(1);
        // SAFETY: there is room.
        unsafe { ffi::lua_pushvalue(self.raw(), ffi::LUA_GLOBALSINDEX) };
    }

    /// Pops a table, and makes it the globals of all that is loaded from now on.
    pub fn set_globals(&mut self) {
        self.table(-1);
        self.slots_from(-1);
        // SAFETY: the top slot holds a table, and may be popped.
        unsafe { ffi::lua_replace(self.raw(), ffi::LUA_GLOBALSINDEX) };
    }

    /// Whether `table` may have keys that are not positions. It is a quick test that can err on
    /// the side of `true`.
    #[inline]
    pub fn may_have_fields(&self, table: i32) -> bool {
        // SAFETY: the table is on the stack, and every table has at least one node.
        unsafe {
            let table = &*self.table(table);
            table.log2_nodes > 0 || (*table.nodes).value.tag != ffi::LUA_TNIL
        }
    }

    /// Whether the value at `index` is a table with room for exactly `len` items, and nothing else.
    #[inline]
    pub fn is_bare_list(&self, index: i32, len: usize) -> bool {
        let is_bare = self.value(index) == Value::Table
            && !self.is_table_with_metatable(index)
            && !self.may_have_fields(index);
        // SAFETY: the table is on the stack.
        is_bare && unsafe { (*self.table(index)).array_len } as usize == len
    }

    /// Whether the value at `index` is a table with a metatable.
    #[inline]
    pub fn is_table_with_metatable(&self, index: i32) -> bool {
        // SAFETY: the table is on the stack.
        self.value(index) == Value::Table && unsafe { !(*self.table(index)).metatable.is_null() }
    }

    /// Lua's `#table`.
    #[inline]
    pub fn raw_len(&self, table: i32) -> usize {
        self.table(table);
        // SAFETY: the index holds a table.
        unsafe { ffi::lua_objlen(self.raw(), table) }
    }

    /// Replaces the key on top with its value in `table`.
    #[inline]
    pub fn raw_get(&mut self, table: i32) {
        self.table(table);
        self.slots_from(-1);
        // SAFETY: the index holds a table, and the top slot may be replaced.
        unsafe { ffi::lua_rawget_(self.raw(), table) };
    }

    /// Pushes `table[position]`.
    #[inline]
    pub fn raw_get_at(&mut self, table: i32, position: i32) {
        if let Some(item) = self.array_slot(table, position) {
            // SAFETY: it is a slot of a live table.
            return self.push_slot(unsafe { *item });
        }
        self.make_room(1);
        // SAFETY: the index holds a table, and there is room.
        unsafe { ffi::lua_rawgeti_(self.raw(), table, position) };
    }

    /// Pushes `table[name]`.
    #[inline]
    pub fn raw_get_field(&mut self, table: i32, name: impl AsRef<[u8]>) {
        let table = self.absolute(table);
        self.push_bytes(name);
        self.raw_get(table);
    }

    /// Pops a value and the key below it into `table`.
    #[inline]
    pub fn raw_set(&mut self, table: i32) -> Result<(), LuaError> {
        self.table(table);
        self.slots_from(-2);
        match self.value(-2) {
            Value::Nil => return Err(LuaError::bare("table index is nil")),
            Value::Number(key) if key.is_nan() => return Err(LuaError::bare("table index is NaN")),
            _ => self.check_memory(0)?,
        }
        // SAFETY: the index holds a table, the key is valid, and both slots may be popped. Within
        // the memory limit the table cannot overflow.
        unsafe { ffi::lua_rawset(self.raw(), table) };
        Ok(())
    }

    /// Pops a value into `table[position]`.
    #[inline]
    pub fn raw_set_at(&mut self, table: i32, position: i32) -> Result<(), LuaError> {
        self.table(table);
        self.slots_from(-1);
        self.check_memory(0)?;
        // SAFETY: as in `raw_set`.
        unsafe { ffi::lua_rawseti_(self.raw(), table, position) };
        Ok(())
    }

    /// Pops a value into `table[name]`.
    pub fn raw_set_field(&mut self, table: i32, name: impl AsRef<[u8]>) -> Result<(), LuaError> {
        let table = self.absolute(table);
        self.push_bytes(name);
        self.slots_from(-2).swap(0, 1);
        self.raw_set(table)
    }

    /// Pops a value into `table[name]`, which already has one, and so takes no memory.
    pub fn raw_overwrite_field(&mut self, table: i32, name: &str) {
        let table = self.absolute(table);
        self.raw_get_field(table, name);
        assert!(self.value(-1) != Value::Nil, "no such field");
        self.pop(1);
        self.push_bytes(name);
        self.insert(-2);
        // SAFETY: the index holds a table that has the key, and both slots may be popped.
        unsafe { ffi::lua_rawset(self.raw(), table) };
    }

    /// Pushes the next key of `table` and then its value, in the order of Lua's `next`. At the end
    /// it pushes nothing and gives `false`. Unlike with `lua_next`, the caller pops both.
    #[inline]
    pub fn next(&mut self, table: i32, cursor: &mut Cursor) -> bool {
        // SAFETY: the table is on the stack, and nothing below changes it.
        let table = unsafe { &*self.table(table) };
        let items = table.array_len as usize;
        while cursor.0 < items {
            // SAFETY: the place is within the array.
            let item = unsafe { *table.array.add(cursor.0) };
            cursor.0 += 1;
            if item.tag != ffi::LUA_TNIL {
                self.push_number(cursor.0 as f64);
                self.push_slot(item);
                return true;
            }
        }
        while cursor.0 - items < 1 << table.log2_nodes {
            // SAFETY: the place is within the nodes. The key of a value that is not nil is live.
            let node = unsafe { &*table.nodes.add(cursor.0 - items) };
            cursor.0 += 1;
            if node.value.tag != ffi::LUA_TNIL {
                self.push_slot(Slot { payload: node.key, tag: node.key_tag });
                self.push_slot(node.value);
                return true;
            }
        }
        false
    }

    /// Pushes the metatable of the value at `index`, if it has one.
    pub fn push_metatable(&mut self, index: i32) -> bool {
        self.push_copy(index);
        self.make_room(1);
        // SAFETY: there is a value on top, and room.
        let found = unsafe { ffi::lua_getmetatable(self.raw(), -1) } != 0;
        self.remove(if found { -2 } else { -1 });
        found
    }

    /// Pops a table, and makes it the metatable of `table`.
    pub fn set_metatable(&mut self, table: i32) {
        self.table(table);
        self.table(-1);
        self.slots_from(-1);
        // SAFETY: both are tables, and the top slot may be popped.
        unsafe { ffi::lua_setmetatable(self.raw(), table) };
    }

    /// Pops a value, and keeps it.
    pub fn keep(&mut self) -> Ref {
        self.slots_from(-1);
        self.make_room(1);
        // SAFETY: the top slot may be popped, and there is room for the one that Lua needs.
        Ref(unsafe { ffi::luaL_ref(self.raw(), ffi::LUA_REGISTRYINDEX) })
    }

    /// Pushes a value that was kept.
    #[inline]
    pub fn push_kept(&mut self, kept: Ref) {
        self.make_room(1);
        // SAFETY: there is room. A stale reference gives some other value.
        unsafe { ffi::lua_rawgeti_(self.raw(), ffi::LUA_REGISTRYINDEX, kept.0) };
    }

    /// Lets go of a value that was kept.
    pub fn release(&mut self, kept: Ref) {
        self.make_room(1);
        // SAFETY: there is room for the one slot that Lua needs.
        unsafe { ffi::luaL_unref(self.raw(), ffi::LUA_REGISTRYINDEX, kept.0) };
    }

    #[inline]
    fn table(&self, index: i32) -> *mut Table {
        let slot = self.slot(index);
        assert!(slot.tag == ffi::LUA_TTABLE, "not a table");
        // SAFETY: the tag says that the pointer is set.
        unsafe { slot.payload.pointer.cast() }
    }

    #[inline]
    fn array_slot(&self, table: i32, position: i32) -> Option<*mut Slot> {
        // SAFETY: the table is on the stack.
        let table = unsafe { &*self.table(table) };
        let is_within = (1..=table.array_len).contains(&position);
        is_within.then(|| table.array.wrapping_add(position as usize - 1))
    }
}
