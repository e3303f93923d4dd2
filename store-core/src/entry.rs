//! A key, its value, its deadline and its last use, in one allocation behind one word.
//!
//! ```text
//! word        address / 16 (44 bits) | shape (12 bits) | high 8 bits of the stamp
//! allocation  low 16 bits of the stamp | lengths? | deadline? | key | payload
//! ```
//!
//! The payload is a packed value, or a pointer to an [`Object`]. The shape says whether there is a
//! deadline, and holds both lengths of a short string, whose allocation therefore has two bytes
//! of overhead. Any other shape names the kind of payload, and the lengths go in the allocation.

#![allow(unsafe_code)]

mod defrag;

use std::alloc::{self, Layout};
use std::num::NonZeroU64;
use std::ops::Range;
use std::{fmt, ptr, slice};

use crate::prefetch;
use crate::size_class::size_class;
use crate::time::{Millis, Stamp};
use crate::value::{Object, Packing, Value, ValueMut};

const ALIGN: usize = 16;
const ADDRESS_BITS: u32 = 48;
const ADDRESS_SHIFT: u32 = 20;
const STAMP_BYTES: usize = 2;
const DEADLINE_BYTES: usize = 8;

const HAS_DEADLINE: u64 = 1 << 19;
const KEY_SHIFT: u32 = 14;
const PAYLOAD_SHIFT: u32 = 8;
/// In place of a key length: the lengths are in the allocation.
const LONG: usize = 31;
const SHORT_PAYLOAD_MAX: usize = 63;
/// In place of a payload length, beside the kind: the lengths take 32 bits each, not 16.
const WIDE: usize = 32;
/// The kind that is not an index into `Packing::ALL`.
const OBJECT: usize = 31;
const _: () = assert!(Packing::ALL.len() <= OBJECT);

/// One key with its value.
///
/// Invariant: the word addresses a live allocation of `shape().layout()`, owned by this entry and
/// written up to the payload's end. An `OBJECT` payload is a `Box<Object>` that the entry owns.
pub struct Entry(NonZeroU64);

/// Where everything is in an allocation.
#[derive(Clone, Copy, PartialEq)]
struct Shape {
    kind: usize,
    lengths_bytes: usize,
    has_deadline: bool,
    key_len: usize,
    payload_len: usize,
}

impl Shape {
    #[inline]
    fn new(kind: usize, key_len: usize, payload_len: usize, has_deadline: bool) -> Self {
        let is_string = kind == Packing::String as usize;
        let lengths_bytes = if is_string && key_len < LONG && payload_len <= SHORT_PAYLOAD_MAX {
            0
        } else if key_len.max(payload_len) <= u16::MAX.into() {
            4
        } else {
            assert!(u32::try_from(key_len.max(payload_len)).is_ok(), "a key is under 4 GB");
            8
        };
        Self { kind, lengths_bytes, has_deadline, key_len, payload_len }
    }

    #[inline]
    fn bits(self) -> u64 {
        let (key, payload) = match self.lengths_bytes {
            0 => (self.key_len, self.payload_len),
            4 => (LONG, self.kind),
            _ => (LONG, self.kind | WIDE),
        };
        let deadline = if self.has_deadline { HAS_DEADLINE } else { 0 };
        deadline | (key << KEY_SHIFT | payload << PAYLOAD_SHIFT) as u64
    }

    #[inline]
    fn deadline_at(self) -> usize {
        STAMP_BYTES + self.lengths_bytes
    }

    #[inline]
    fn key_at(self) -> usize {
        self.deadline_at() + if self.has_deadline { DEADLINE_BYTES } else { 0 }
    }

    #[inline]
    fn payload_at(self) -> usize {
        self.key_at() + self.key_len
    }

    #[inline]
    fn layout(self) -> Layout {
        let bytes = size_class(self.payload_at() + self.payload_len);
        Layout::from_size_align(bytes, ALIGN).expect("both lengths fit 32 bits")
    }
}

impl Entry {
    /// An entry whose value is `bytes`.
    #[inline]
    pub(crate) fn packed(
        key: &[u8],
        packing: Packing,
        bytes: &[u8],
        deadline: Option<Millis>,
        stamp: Stamp,
    ) -> Self {
        // SAFETY: the kind is not `OBJECT`.
        unsafe { Self::assemble(key, packing as usize, bytes, bytes.len(), deadline, stamp) }
    }

    /// An entry whose value is `object`.
    pub(crate) fn object(
        key: &[u8],
        object: Object,
        deadline: Option<Millis>,
        stamp: Stamp,
    ) -> Self {
        let pointer = Box::into_raw(Box::new(object)).expose_provenance().to_ne_bytes();
        // SAFETY: the payload is a box that nothing else owns.
        unsafe { Self::assemble(key, OBJECT, &pointer, pointer.len(), deadline, stamp) }
    }

    /// The key.
    #[inline]
    pub fn key(&self) -> &[u8] {
        let shape = self.shape();
        // SAFETY: by the invariant, these bytes are written and live as long as `self`.
        unsafe { slice::from_raw_parts(self.base().add(shape.key_at()), shape.key_len) }
    }

    /// The value.
    #[inline]
    pub fn value(&self) -> Value<'_> {
        match self.shape().kind {
            // SAFETY: the entry owns the box, and `self` is borrowed.
            OBJECT => Value::Object(unsafe { &*self.object_pointer() }),
            kind => Value::Packed(Packing::ALL[kind], self.payload()),
        }
    }

    #[inline(always)]
    pub(crate) fn value_mut(&mut self) -> ValueMut<'_> {
        let shape = self.shape();
        // SAFETY: the entry owns the box and the bytes, and `self` is borrowed exclusively.
        unsafe {
            if shape.kind == OBJECT {
                return ValueMut::Object(&mut *self.object_pointer());
            }
            let bytes = self.base().add(shape.payload_at());
            let bytes = slice::from_raw_parts_mut(bytes, shape.payload_len);
            ValueMut::Packed(Packing::ALL[shape.kind], bytes)
        }
    }

    /// The memory that the key and its value have allocated.
    pub(crate) fn heap_bytes(&self) -> usize {
        let outside = match self.value() {
            Value::Packed(..) => 0,
            Value::Object(object) => size_class(size_of::<Object>()) + object.heap_bytes(),
        };
        self.shape().layout().size() + outside
    }

    /// When the key expires, if it does.
    #[inline(always)]
    pub fn deadline(&self) -> Option<Millis> {
        // SAFETY: an entry with this flag has a deadline at that offset.
        self.has_deadline().then(|| Millis(unsafe { self.read(self.shape().deadline_at()) }))
    }

    /// Whether the deadline has passed.
    #[inline(always)]
    pub fn is_due(&self, now: Millis) -> bool {
        self.deadline().is_some_and(|deadline| deadline.is_due(now))
    }

    /// Answers without touching the allocation.
    #[inline]
    pub(crate) fn has_deadline(&self) -> bool {
        self.0.get() & HAS_DEADLINE != 0
    }

    /// Answers without touching the allocation.
    #[inline(always)]
    pub(crate) fn is_object(&self) -> bool {
        self.long_kind() == Some(OBJECT)
    }

    /// Whether the value is an object or has this `packing`, which is not that of a plain string.
    /// Answers without touching the allocation.
    #[inline(always)]
    pub(crate) fn is_object_or(&self, packing: Packing) -> bool {
        self.long_kind().is_some_and(|kind| kind == OBJECT || kind == packing as usize)
    }

    #[inline(always)]
    fn long_kind(&self) -> Option<usize> {
        let word = self.0.get() as usize;
        ((word >> KEY_SHIFT) & LONG == LONG).then_some((word >> PAYLOAD_SHIFT) & (WIDE - 1))
    }

    /// When the key was last used.
    #[inline(always)]
    pub fn stamp(&self) -> Stamp {
        // SAFETY: every allocation starts with the stamp.
        Stamp::join(self.0.get() as u8, unsafe { self.read(0) })
    }

    #[inline(always)]
    pub(crate) fn set_stamp(&mut self, stamp: Stamp) {
        // Leaving the lines clean lets other cores keep their copies of a key that is only read.
        if self.stamp() != stamp {
            let (high, low) = stamp.split();
            self.set_word(self.0.get() & !0xff | u64::from(high));
            // SAFETY: every allocation starts with the stamp.
            unsafe { self.write(0, low) };
        }
    }

    pub(crate) fn set_deadline(&mut self, deadline: Option<Millis>) {
        let shape = self.shape();
        match deadline {
            // SAFETY: an entry with this flag has a deadline at that offset.
            Some(at) if shape.has_deadline => unsafe { self.write(shape.deadline_at(), at.0) },
            None if !shape.has_deadline => {}
            _ => self.relocate(None, deadline),
        }
    }

    pub(crate) fn set_key(&mut self, key: &[u8]) {
        if self.key() != key {
            self.relocate(Some(key), self.deadline());
        }
    }

    /// Replaces a plain string if nothing but its bytes would change. Says whether it did.
    #[inline(always)]
    pub(crate) fn overwrite(
        &mut self,
        packing: Packing,
        new: &[u8],
        deadline: Option<Millis>,
    ) -> bool {
        let is_alike = packing == Packing::String && self.deadline() == deadline;
        match self.value_mut() {
            ValueMut::Packed(Packing::String, old) if is_alike && old.len() == new.len() => {
                old.copy_from_slice(new);
                true
            }
            _ => false,
        }
    }

    /// Replaces a packed value and the deadline, in place if they fit. If the old value is an
    /// object, gives it back.
    #[inline(always)]
    pub(crate) fn set_packed(
        &mut self,
        packing: Packing,
        bytes: &[u8],
        deadline: Option<Millis>,
    ) -> Option<Self> {
        let old = self.shape();
        let new = Shape::new(packing as usize, old.key_len, bytes.len(), deadline.is_some());
        if !Self::fits_in_place(old, new) {
            let entry = Self::packed(self.key(), packing, bytes, deadline, self.stamp());
            return Some(std::mem::replace(self, entry)).filter(|_| old.kind == OBJECT);
        }
        // SAFETY: the allocation is right for `new`, the key stays put, and all else is written.
        unsafe {
            self.write_header(new, deadline);
            self.base().add(new.payload_at()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        None
    }

    /// Cuts a packed value, or pads it with zeros, to `len` bytes.
    pub(crate) fn resize_packed(&mut self, packing: Packing, len: usize) -> &mut [u8] {
        let (old, deadline) = (self.shape(), self.deadline());
        assert!(old.kind != OBJECT, "only a packed value is resized");
        let new = Shape::new(packing as usize, old.key_len, len, old.has_deadline);
        // SAFETY: the kind is not `OBJECT`. In place, the allocation is right for `new`, the key
        // stays put, and any new bytes are written.
        unsafe {
            if Self::fits_in_place(old, new) {
                self.write_header(new, deadline);
                let added = len.saturating_sub(old.payload_len);
                self.base().add(old.payload_at() + old.payload_len).write_bytes(0, added);
            } else {
                let kept = &self.payload()[..len.min(old.payload_len)];
                *self = Self::assemble(self.key(), new.kind, kept, len, deadline, self.stamp());
            }
            slice::from_raw_parts_mut(self.base().add(new.payload_at()), len)
        }
    }

    /// Makes `range` of a packed value `len` bytes long, and gives those bytes to be written.
    #[inline]
    pub(crate) fn splice_packed(
        &mut self,
        packing: Packing,
        range: Range<usize>,
        len: usize,
    ) -> &mut [u8] {
        let ValueMut::Packed(old_packing, bytes) = self.value_mut() else {
            panic!("only a packed value is spliced");
        };
        if len != range.len() || packing != old_packing {
            let old_len = bytes.len();
            if len < range.len() {
                bytes.copy_within(range.end.., range.start + len);
            }
            let bytes = self.resize_packed(packing, old_len - range.len() + len);
            if len > range.len() {
                bytes.copy_within(range.end..old_len, range.start + len);
            }
        }
        let ValueMut::Packed(_, bytes) = self.value_mut() else {
            unreachable!("it is still packed")
        };
        &mut bytes[range.start..][..len]
    }

    /// Starts to load the stamp and the deadline.
    #[inline]
    pub(crate) fn prefetch_header(&self) {
        prefetch::for_read(self.base());
    }

    /// Starts to load the deadline and a key of the usual length.
    #[inline]
    pub(crate) fn prefetch_key(&self) {
        prefetch::for_read(self.base());
        prefetch::for_read(self.base().wrapping_add(31));
    }

    /// Starts to load the key and the start of the value.
    #[inline]
    pub(crate) fn prefetch(&self) {
        let word = self.0.get() as usize;
        let (key, payload) = ((word >> KEY_SHIFT) & LONG, (word >> PAYLOAD_SHIFT) & 63);
        let deadline = if self.has_deadline() { DEADLINE_BYTES } else { 0 };
        let mut last = STAMP_BYTES + deadline + key + payload - 1;
        prefetch::for_read(self.base());
        if key == LONG {
            // The lengths are in the allocation, so guess.
            prefetch::for_read(self.base().wrapping_add(64));
            last = 127;
        }
        prefetch::for_read(self.base().wrapping_add(last));
    }

    #[inline(always)]
    fn fits_in_place(old: Shape, new: Shape) -> bool {
        old.kind != OBJECT
            && (old == new || old.key_at() == new.key_at() && old.layout() == new.layout())
    }

    /// Moves the value to a new allocation, with another key or deadline.
    fn relocate(&mut self, key: Option<&[u8]>, deadline: Option<Millis>) {
        let (shape, key) = (self.shape(), key.unwrap_or(self.key()));
        // SAFETY: an object passes to the new entry, since the old one is freed and not dropped.
        unsafe {
            let payload = self.payload();
            let moved =
                Self::assemble(key, shape.kind, payload, payload.len(), deadline, self.stamp());
            alloc::dealloc(self.base(), shape.layout());
            ptr::write(self, moved);
        }
    }

    /// Builds an entry whose payload is `payload`, padded with zeros to `payload_len`.
    ///
    /// # Safety
    /// If `kind` is `OBJECT`, `payload` is the address of a `Box<Object>`, which the entry takes.
    #[inline]
    unsafe fn assemble(
        key: &[u8],
        kind: usize,
        payload: &[u8],
        payload_len: usize,
        deadline: Option<Millis>,
        stamp: Stamp,
    ) -> Self {
        let padding = payload_len.checked_sub(payload.len()).expect("the payload fits its length");
        let shape = Shape::new(kind, key.len(), payload_len, deadline.is_some());
        // SAFETY: the layout is never empty, and every write below falls inside it.
        unsafe {
            let base = alloc::alloc(shape.layout());
            if base.is_null() {
                alloc::handle_alloc_error(shape.layout());
            }
            let address = base.expose_provenance() as u64;
            assert!(address >> ADDRESS_BITS == 0, "heap addresses fit {ADDRESS_BITS} bits");
            let (high, low) = stamp.split();
            let word = (address / ALIGN as u64) << ADDRESS_SHIFT | u64::from(high);
            let mut entry = Self(NonZeroU64::new_unchecked(word));
            entry.write(0, low);
            entry.write_header(shape, deadline);
            base.add(shape.key_at()).copy_from_nonoverlapping(key.as_ptr(), key.len());
            let start = base.add(shape.payload_at());
            start.copy_from_nonoverlapping(payload.as_ptr(), payload.len());
            if padding > 0 {
                start.add(payload.len()).write_bytes(0, padding);
            }
            entry
        }
    }

    /// # Safety
    /// The allocation has `shape.layout()`, and the caller leaves a key and payload to match.
    #[inline(always)]
    unsafe fn write_header(&mut self, shape: Shape, deadline: Option<Millis>) {
        const SHAPE_MASK: u64 = (1 << ADDRESS_SHIFT) - (1 << PAYLOAD_SHIFT);
        self.set_word(self.0.get() & !SHAPE_MASK | shape.bits());
        let lengths = [shape.key_len, shape.payload_len];
        // SAFETY: the shape leaves room for each of these.
        unsafe {
            match shape.lengths_bytes {
                0 => {}
                4 => self.write(STAMP_BYTES, lengths.map(|len| len as u16)),
                _ => self.write(STAMP_BYTES, lengths.map(|len| len as u32)),
            }
            if let Some(deadline) = deadline {
                self.write(shape.deadline_at(), deadline.0);
            }
        }
    }

    #[inline(always)]
    fn shape(&self) -> Shape {
        let word = self.0.get() as usize;
        let (key, payload) = ((word >> KEY_SHIFT) & LONG, (word >> PAYLOAD_SHIFT) & 63);
        // SAFETY: a long shape has lengths of that width after the stamp.
        let (kind, lengths_bytes, [key_len, payload_len]) = unsafe {
            if key != LONG {
                (Packing::String as usize, 0, [key, payload])
            } else if payload & WIDE == 0 {
                (payload, 4, self.read::<[u16; 2]>(STAMP_BYTES).map(usize::from))
            } else {
                (payload & !WIDE, 8, self.read::<[u32; 2]>(STAMP_BYTES).map(|len| len as usize))
            }
        };
        Shape { kind, lengths_bytes, has_deadline: self.has_deadline(), key_len, payload_len }
    }

    #[inline]
    fn payload(&self) -> &[u8] {
        let shape = self.shape();
        // SAFETY: by the invariant, these bytes are written and live as long as `self`.
        unsafe { slice::from_raw_parts(self.base().add(shape.payload_at()), shape.payload_len) }
    }

    #[inline]
    fn object_pointer(&self) -> *mut Object {
        let address = self.payload().try_into().expect("an object's payload is its address");
        ptr::with_exposed_provenance_mut(usize::from_ne_bytes(address))
    }

    #[inline]
    fn base(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut((self.0.get() >> ADDRESS_SHIFT) as usize * ALIGN)
    }

    #[inline]
    fn set_word(&mut self, word: u64) {
        self.0 = NonZeroU64::new(word).expect("the word holds an address");
    }

    /// # Safety
    /// A `T` was written at `offset`.
    #[inline]
    unsafe fn read<T>(&self, offset: usize) -> T {
        // SAFETY: passed on to the caller.
        unsafe { self.base().add(offset).cast::<T>().read_unaligned() }
    }

    /// # Safety
    /// A `T` belongs at `offset`.
    #[inline]
    unsafe fn write<T>(&mut self, offset: usize, value: T) {
        // SAFETY: passed on to the caller.
        unsafe { self.base().add(offset).cast::<T>().write_unaligned(value) }
    }
}

/// An entry is a plain integer to the compiler, which therefore cannot check what it owns.
const _: fn() = || {
    fn crosses_threads<T: Send + Sync>() {}
    crosses_threads::<Object>();
};

impl Drop for Entry {
    #[inline]
    fn drop(&mut self) {
        let shape = self.shape();
        // SAFETY: the entry owns both, and is not used again.
        unsafe {
            if shape.kind == OBJECT {
                drop(Box::from_raw(self.object_pointer()));
            }
            alloc::dealloc(self.base(), shape.layout());
        }
    }
}

impl Clone for Entry {
    fn clone(&self) -> Self {
        let (key, deadline, stamp) = (self.key(), self.deadline(), self.stamp());
        match self.value() {
            Value::Packed(packing, bytes) => Self::packed(key, packing, bytes, deadline, stamp),
            Value::Object(object) => Self::object(key, object.clone(), deadline, stamp),
        }
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Entry(\"{}\", {:?})", self.key().escape_ascii(), self.value().value_type())
    }
}

#[cfg(test)]
mod tests;
