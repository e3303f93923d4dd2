//! The stack of the running function: reading, pushing and moving values.
//!
//! Indexes are Lua's: 1 is the first argument and -1 the top. Reading past the top gives nil.

use std::marker::PhantomData;
use std::{ptr, slice};

use mlua_sys as ffi;

use super::LuaError;
use super::layout::{Payload, Slot, StringHeader, Thread};
use super::state::{Shared, native_position};

/// The native stack that a script may use, of the 2 MiB that a thread has.
const NATIVE_STACK_BYTES: usize = 1 << 20;

/// A Lua value, as far as Rust can see into it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Value<'a> {
    Nil,
    Bool(bool),
    Number(f64),
    String(&'a [u8]),
    Table,
    Function,
    LightUserdata(usize),
    Coroutine,
}

/// The slots of one call, which lasts for `'call`.
pub struct Stack<'call> {
    thread: *mut Thread,
    /// Slots up to this index are borrowed for `'call`, and must stay as they are.
    pinned: usize,
    call: PhantomData<&'call mut &'call ()>,
}

impl<'call> Stack<'call> {
    /// # Safety
    /// `thread` belongs to a [`Lua`](super::Lua), and is at rest or in a native function. For
    /// `'call` nothing else uses its frame, and the allocator refuses nothing.
    #[inline]
    pub(super) unsafe fn of(thread: *mut ffi::lua_State) -> Self {
        Self { thread: thread.cast(), pinned: 0, call: PhantomData }
    }

    #[inline]
    pub(super) fn raw(&self) -> *mut ffi::lua_State {
        self.thread.cast()
    }

    #[inline]
    pub(super) fn shared(&self) -> &'call Shared {
        // SAFETY: the allocator's data is the state's `Shared`, which outlives every call.
        unsafe { &*(*(*self.thread).global).allocator_data.cast() }
    }

    /// The number of values on the stack, which is the index of the top one.
    #[inline]
    pub fn top(&self) -> i32 {
        self.slots().len() as i32
    }

    /// The positive form of `index`, which stays right when more is pushed.
    #[inline]
    pub fn absolute(&self, index: i32) -> i32 {
        if index < 0 { self.top() + 1 + index } else { index }
    }

    /// The value at `index`.
    #[inline]
    pub fn value(&self, index: i32) -> Value<'_> {
        // SAFETY: the slot keeps its string alive while `self` is borrowed.
        unsafe { view(self.slot(index)) }
    }

    /// The string at `index`; a number is not one.
    #[inline]
    pub fn bytes(&self, index: i32) -> Option<&[u8]> {
        if let Value::String(bytes) = self.value(index) { Some(bytes) } else { None }
    }

    /// Like [`Self::bytes`], but good for the whole call. From now on, no slot up to `index` may be
    /// popped or replaced.
    #[inline]
    pub fn pin_bytes(&mut self, index: i32) -> Option<&'call [u8]> {
        // SAFETY: Lua never moves a string, and its slot is pinned for `'call`.
        let Value::String(bytes) = (unsafe { view(self.slot(index)) }) else { return None };
        self.pinned = self.pinned.max(self.absolute(index) as usize);
        Some(bytes)
    }

    /// The hash by which tables place the string at `index`.
    #[inline]
    pub fn string_hash(&self, index: i32) -> Option<u32> {
        let slot = self.slot(index);
        // SAFETY: the tag says that the pointer is to a string, which the slot keeps alive.
        (slot.tag == ffi::LUA_TSTRING)
            .then(|| unsafe { (*slot.payload.pointer.cast::<StringHeader>()).hash })
    }

    /// Whether Lua takes the value at `index` for true.
    #[inline]
    pub fn is_truthy(&self, index: i32) -> bool {
        !matches!(self.value(index), Value::Nil | Value::Bool(false))
    }

    /// The number at `index`, or that which the string there spells.
    #[inline]
    pub fn to_number(&self, index: i32) -> Option<f64> {
        match self.value(index) {
            Value::Number(number) => Some(number),
            // SAFETY: the index holds a value, and the conversion neither allocates nor raises.
            Value::String(_) => unsafe {
                let is_number = ffi::lua_isnumber(self.raw(), index) != 0;
                is_number.then(|| ffi::lua_tonumber(self.raw(), index))
            },
            _ => None,
        }
    }

    /// Turns a number at `index` into a string, as Lua prints it. Other values stay as they are.
    #[inline]
    pub fn stringify_number(&mut self, index: i32) {
        if let Value::Number(_) = self.value(index) {
            // SAFETY: the index holds a number, which nobody can have borrowed.
            unsafe { ffi::lua_tolstring(self.raw(), index, ptr::null_mut()) };
        }
    }

    /// Lua's name for the type at `index`; `no value` past the top.
    pub fn type_name(&self, index: i32) -> &'static str {
        match self.value(index) {
            Value::Nil if index > self.top() => "no value",
            Value::Nil => "nil",
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Table => "table",
            Value::Function => "function",
            Value::LightUserdata(_) => "userdata",
            Value::Coroutine => "thread",
        }
    }

    #[inline]
    fn slots(&self) -> &[Slot] {
        // SAFETY: the slots from `base` to `top` hold values, and only `&mut self` moves them.
        unsafe {
            let (base, top) = ((*self.thread).base, (*self.thread).top);
            slice::from_raw_parts(base, top.offset_from_unsigned(base))
        }
    }

    #[inline]
    pub(super) fn slot(&self, index: i32) -> Slot {
        let place = (self.absolute(index) as usize).wrapping_sub(1);
        self.slots().get(place).copied().unwrap_or(Slot::NIL)
    }

    /// The slots from `index` to the top, which are about to be changed.
    #[inline]
    pub(super) fn slots_from(&mut self, index: i32) -> &mut [Slot] {
        let (start, len) = (self.absolute(index) - 1, self.top());
        assert!(self.pinned as i32 <= start && start <= len, "no such slot, or a pinned one");
        // SAFETY: the range is within the frame, as was just checked.
        unsafe {
            slice::from_raw_parts_mut(
                (*self.thread).base.add(start as usize),
                (len - start) as usize,
            )
        }
    }
}

/// Pushing. The stack grows as needed, up to Lua's 8,000 slots: where a script decides how many
/// values are pushed, or how deep Rust recurses, call [`Self::reserve`] first.
impl Stack<'_> {
    /// Checks that `slots` more values fit, and that neither memory nor the native stack has run out.
    #[inline]
    pub fn reserve(&mut self, slots: usize) -> Result<(), LuaError> {
        self.check_memory(0)?;
        self.check_native_stack()?;
        if self.free_slots() >= slots || self.grow(slots) {
            return Ok(());
        }
        Err(LuaError::new("stack overflow"))
    }

    /// Checks that the memory limit leaves room for `bytes` more, as for a buffer that Rust fills.
    #[inline]
    pub fn check_memory(&self, bytes: usize) -> Result<(), LuaError> {
        if self.shared().heap.has_room_for(bytes) { Ok(()) } else { Err(LuaError::out_of_memory()) }
    }

    /// The memory that is left under the limit.
    #[inline]
    pub fn free_bytes(&self) -> usize {
        self.shared().heap.free_bytes()
    }

    #[inline]
    pub(super) fn check_native_stack(&self) -> Result<(), LuaError> {
        if self.shared().native_base.get().abs_diff(native_position()) > NATIVE_STACK_BYTES {
            return Err(LuaError::bare("C stack overflow"));
        }
        Ok(())
    }

    #[inline]
    pub fn push_nil(&mut self) {
        self.push_slot(Slot::NIL);
    }

    #[inline]
    pub fn push_bool(&mut self, value: bool) {
        let mut slot = Slot { tag: ffi::LUA_TBOOLEAN, ..Slot::NIL };
        slot.payload.boolean = value.into();
        self.push_slot(slot);
    }

    #[inline]
    pub fn push_number(&mut self, number: f64) {
        self.push_slot(Slot { payload: Payload { number }, tag: ffi::LUA_TNUMBER });
    }

    #[inline]
    pub fn push_light_userdata(&mut self, address: usize) {
        let payload = Payload { pointer: ptr::without_provenance_mut(address) };
        self.push_slot(Slot { payload, tag: ffi::LUA_TLIGHTUSERDATA });
    }

    #[inline]
    pub fn push_bytes(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        self.make_room(1);
        // SAFETY: there is room, and Lua copies the bytes.
        unsafe { ffi::lua_pushlstring_(self.raw(), bytes.as_ptr().cast(), bytes.len()) };
    }

    /// Pushes the value at `index` again.
    #[inline]
    pub fn push_copy(&mut self, index: i32) {
        self.push_slot(self.slot(index));
    }

    /// `slot` is a live value. Growing the stack collects nothing, so it stays one.
    #[inline]
    pub(super) fn push_slot(&mut self, slot: Slot) {
        self.make_room(1);
        // SAFETY: there is room. Stacks need no write barrier.
        unsafe {
            let top = (*self.thread).top;
            top.write(slot);
            (*self.thread).top = top.add(1);
        }
    }

    #[inline]
    pub(super) fn make_room(&mut self, slots: usize) {
        assert!(self.free_slots() >= slots || self.grow(slots), "the Lua stack is full");
    }

    #[inline]
    fn free_slots(&self) -> usize {
        // SAFETY: both point into the one stack, and `top` never passes the frame's end.
        unsafe { (*(*self.thread).frame).top.offset_from_unsigned((*self.thread).top) }
    }

    #[cold]
    fn grow(&mut self, slots: usize) -> bool {
        // SAFETY: it reports a stack that is too large, and the allocator refuses nothing.
        i32::try_from(slots)
            .is_ok_and(|slots| unsafe { ffi::lua_checkstack(self.raw(), slots) } != 0)
    }
}

/// Removing and moving.
impl Stack<'_> {
    #[inline]
    pub fn pop(&mut self, count: i32) {
        let kept = self.slots_from(self.top() + 1 - count).as_mut_ptr();
        // SAFETY: it points into the frame, at or below `top`.
        unsafe { (*self.thread).top = kept };
    }

    /// Pops values, or pushes nils, until there are `top`.
    #[inline]
    pub fn set_top(&mut self, top: i32) {
        while self.top() < top {
            self.push_nil();
        }
        self.pop(self.top() - top);
    }

    /// Moves the top value down to `index`, and those from there on up by one.
    pub fn insert(&mut self, index: i32) {
        self.slots_from(index).rotate_right(1);
    }

    /// Takes out the value at `index`.
    pub fn remove(&mut self, index: i32) {
        self.slots_from(index).rotate_left(1);
        self.pop(1);
    }

    /// Pops the top value into `index`.
    #[inline]
    pub fn replace(&mut self, index: i32) {
        self.slots_from(index)[0] = self.slot(-1);
        self.pop(1);
    }
}

/// # Safety
/// If `slot` holds a string, that must live for `'a`.
#[inline]
unsafe fn view<'a>(slot: Slot) -> Value<'a> {
    // SAFETY: the tag says which field is set, and a string's bytes follow its header.
    unsafe {
        match slot.tag {
            ffi::LUA_TBOOLEAN => Value::Bool(slot.payload.boolean != 0),
            ffi::LUA_TLIGHTUSERDATA => Value::LightUserdata(slot.payload.pointer.addr()),
            ffi::LUA_TNUMBER => Value::Number(slot.payload.number),
            ffi::LUA_TSTRING => {
                let header = slot.payload.pointer.cast::<StringHeader>();
                Value::String(slice::from_raw_parts(header.add(1).cast(), (*header).len))
            }
            ffi::LUA_TTABLE => Value::Table,
            ffi::LUA_TFUNCTION => Value::Function,
            ffi::LUA_TTHREAD => Value::Coroutine,
            _ => Value::Nil,
        }
    }
}
