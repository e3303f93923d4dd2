//! The leading fields of Lua 5.1.5's own structures.
//!
//! Lua's API checks nothing and cannot be inlined. Reading the stack directly makes a checked
//! access cheaper than an unchecked call. 5.1.5 is the last release of its line and is linked
//! statically, and the tests hold these layouts against the API.

use std::ffi::{c_int, c_uint, c_void};

#[repr(C)]
pub struct Thread {
    _next: *mut c_void,
    _tags: [u8; 3],
    /// The first free slot.
    pub top: *mut Slot,
    /// The first slot of the running function.
    pub base: *mut Slot,
    pub global: *mut Global,
    pub frame: *mut Frame,
    _pointers: [*mut c_void; 5],
    _sizes: [c_int; 2],
    pub native_calls: u16,
    _base_native_calls: u16,
    _hook_mask: u8,
    pub allows_hook: u8,
}

#[repr(C)]
pub struct Global {
    _strings: *mut c_void,
    _string_counts: [c_int; 2],
    _allocate: *mut c_void,
    pub allocator_data: *mut c_void,
    pub collector: Collector,
}

#[repr(C)]
pub struct Collector {
    _white: u8,
    /// 0 between cycles.
    pub phase: u8,
    _sweep_position: c_int,
    _lists: [*mut c_void; 6],
    _buffer: [usize; 3],
    /// It takes its next step when `used_bytes` reaches this.
    pub threshold: usize,
    pub used_bytes: usize,
    pub live_bytes: usize,
    _debt: usize,
    pub pause: c_int,
    pub speed: c_int,
}

#[repr(C)]
pub struct Frame {
    _base: *mut Slot,
    pub function: *mut Slot,
    /// The end of the slots that the function may use.
    pub top: *mut Slot,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Slot {
    pub payload: Payload,
    pub tag: c_int,
}

impl Slot {
    pub const NIL: Self = Self { payload: Payload { number: 0.0 }, tag: mlua_sys::LUA_TNIL };
}

#[repr(C)]
#[derive(Clone, Copy)]
pub union Payload {
    pub pointer: *mut c_void,
    pub number: f64,
    pub boolean: c_int,
}

/// The bytes follow it.
#[repr(C)]
pub struct StringHeader {
    _next: *mut c_void,
    _tags: [u8; 3],
    pub hash: c_uint,
    pub len: usize,
}

#[repr(C)]
pub struct Table {
    _next: *mut c_void,
    _tags: [u8; 3],
    pub log2_nodes: u8,
    pub metatable: *mut Table,
    pub array: *mut Slot,
    pub nodes: *mut Node,
    _pointers: [*mut c_void; 2],
    pub array_len: c_int,
}

#[repr(C)]
pub struct Node {
    pub value: Slot,
    pub key: Payload,
    pub key_tag: c_int,
    _next: *mut Node,
}

#[repr(C)]
pub struct NativeClosure {
    _next: *mut c_void,
    _tags: [u8; 3],
    pub upvalue_count: u8,
    _pointers: [*mut c_void; 2],
    pub function: mlua_sys::lua_CFunction,
    pub upvalues: [Slot; 0],
}
