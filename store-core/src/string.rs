//! Strings: packed into their entry while small, shared behind a reference count once large.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

use bytes::Bytes;

use crate::size_class::size_class;
use crate::{
    Entry, LengthClass, Millis, NewValue, Object, Packing, Slot, Type, Value, ValueMut, WrongType,
    hyperloglog,
};

/// The longest string that is packed. Renaming a key or changing its deadline copies this much.
const PACKED_MAX_BYTES: usize = 4000;

/// A dense HyperLogLog is packed too: it leaves 2 KB of its size class over, which holds its key.
#[inline(always)]
fn is_packable(len: usize) -> bool {
    len <= PACKED_MAX_BYTES || len == hyperloglog::DENSE_BYTES
}

/// A stored string.
#[derive(Debug, Clone, Copy)]
pub struct Str<'a> {
    bytes: &'a [u8],
    value: Value<'a>,
}

impl<'a> Str<'a> {
    /// The bytes, for as long as the entry is borrowed.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// Whether the string is packed, and has not been changed in place since it was stored.
    pub fn is_compact(&self) -> bool {
        matches!(self.value, Value::Packed(Packing::String | Packing::FloatString, _))
    }

    /// Whether the string is packed, and was stored by [`Slot::set_float_string`].
    pub fn is_float(&self) -> bool {
        matches!(self.value, Value::Packed(Packing::FloatString, _))
    }

    /// For a large string, a handle on its present bytes that outlives the shard's lock.
    #[inline(always)]
    pub fn share(&self) -> Option<Bytes> {
        match self.value {
            Value::Object(Object::String(bytes)) => Some(handle_on(bytes)),
            _ => None,
        }
    }
}

impl Deref for Str<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.bytes
    }
}

impl<'a> NewValue<'a> {
    /// A string. A large buffer is kept rather than copied.
    #[inline]
    pub fn string(bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        let bytes = bytes.into();
        match is_packable(bytes.len()) {
            true => Self::packed(Packing::String, bytes),
            false => Self::object(Object::String(Arc::new(bytes.into_owned()))),
        }
    }
}

impl Entry {
    /// The value, as a string.
    #[inline(always)]
    pub fn string(&self) -> Result<Str<'_>, WrongType> {
        let value = self.value();
        let bytes = match value {
            Value::Packed(
                Packing::String | Packing::EditedString | Packing::FloatString,
                bytes,
            ) => bytes,
            Value::Object(Object::String(bytes)) => bytes,
            _ => return Err(WrongType),
        };
        Ok(Str { bytes, value })
    }
}

impl Slot<'_> {
    /// The value, as a string, if there is one.
    #[inline(always)]
    pub fn string(&self) -> Result<Option<Str<'_>>, WrongType> {
        self.entry().map(Entry::string).transpose()
    }

    /// Replaces whatever is here, and its deadline.
    #[inline]
    pub fn set_string(&mut self, bytes: &[u8], deadline: Option<Millis>) {
        match is_packable(bytes.len()) {
            true => self.set_string_as(Packing::String, bytes, deadline),
            false => self.set_large_string(bytes, deadline),
        }
    }

    /// Reuses the old value's buffer, which spares a large one fresh pages.
    #[inline(never)]
    fn set_large_string(&mut self, bytes: &[u8], deadline: Option<Millis>) {
        let mut room = self.take_string_room(bytes.len()).unwrap_or_default();
        room.clear();
        room.extend_from_slice(bytes);
        self.set_string_as(Packing::String, room, deadline);
    }

    /// Like [`Self::set_string`], for a printed float.
    pub fn set_float_string(&mut self, bytes: &[u8], deadline: Option<Millis>) {
        self.set_string_as(Packing::FloatString, bytes, deadline);
    }

    /// Like [`Self::set_string`], for a string that counts as changed in place. A large buffer is
    /// kept rather than copied.
    pub fn set_edited_string<'b>(
        &mut self,
        bytes: impl Into<Cow<'b, [u8]>>,
        deadline: Option<Millis>,
    ) {
        self.set_string_as(Packing::EditedString, bytes.into(), deadline);
    }

    #[inline(always)]
    fn set_string_as(
        &mut self,
        packing: Packing,
        bytes: impl AsRef<[u8]> + Into<Vec<u8>>,
        deadline: Option<Millis>,
    ) {
        if is_packable(bytes.as_ref().len()) {
            self.set_packed(packing, bytes.as_ref(), deadline);
        } else {
            self.set_object(Object::String(Arc::new(bytes.into())), deadline);
        }
    }

    /// Empties a large string that is about to be replaced by one of `len` bytes, and gives its buffer
    /// at that length to build it in, if that is of about the right size and nothing else shares it.
    pub fn take_string_room(&mut self, len: usize) -> Option<Vec<u8>> {
        let Value::Object(Object::String(old)) = self.entry()?.value() else { return None };
        (len..=size_class(len + 1)).contains(&old.capacity()).then_some(())?;
        self.begin_edit(self.counted());
        let ValueMut::Object(Object::String(bytes)) = self.value_mut()? else { return None };
        let mut room = std::mem::take(Arc::get_mut(bytes)?);
        room.resize(len, 0);
        self.recount(LengthClass::new(Type::String, 0));
        Some(room)
    }

    /// The string, to change in place, after padding it with zeros to at least `min_len` bytes.
    /// A missing one starts empty; the deadline stays.
    pub fn edit_string(&mut self, min_len: usize) -> Result<&mut [u8], WrongType> {
        let old = self.string()?;
        let len = old.map_or(0, |old| old.len()).max(min_len);
        let is_packed = !matches!(old, Some(Str { value: Value::Object(_), .. }));
        let class = old.map_or(LengthClass::NONE, |old| LengthClass::new(Type::String, old.len()));
        self.begin_edit(class);
        self.recount(LengthClass::new(Type::String, len));
        if is_packed && is_packable(len) {
            return Ok(self.resize_packed(Packing::EditedString, len));
        }
        if is_packed {
            let start = self.string()?.map(Str::bytes).unwrap_or_default();
            // Fresh zeroed memory costs nothing until it is written.
            let mut bytes = vec![0; len];
            bytes[..start.len()].copy_from_slice(start);
            self.set_object(Object::String(Arc::new(bytes)), self.deadline());
        }
        let Some(ValueMut::Object(Object::String(bytes))) = self.value_mut() else {
            unreachable!("a string that is not packed is an object");
        };
        let bytes = Arc::make_mut(bytes);
        if len > bytes.capacity() {
            bytes.reserve_exact(size_class(len) - bytes.len());
        }
        bytes.resize(len, 0);
        Ok(bytes)
    }
}

#[inline(never)]
fn handle_on(bytes: &Arc<Vec<u8>>) -> Bytes {
    struct Owner(Arc<Vec<u8>>);
    impl AsRef<[u8]> for Owner {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    Bytes::from_owner(Owner(bytes.clone()))
}

#[cfg(test)]
mod tests {
    use crate::Keyspace;

    #[test]
    fn a_large_string_is_overwritten_in_its_buffer_unless_that_is_shared_or_of_another_size() {
        let keyspace = Keyspace::new(1);
        let (key, mut access) = (keyspace.key(b"k"), keyspace.access());
        access.lock(&[key]);
        let mut set = |byte: u8, len: usize| {
            let (mut slot, bytes) = (access.slot(0, key), vec![byte; len]);
            slot.set_string(&bytes, None);
            let stored = slot.string().unwrap().unwrap().share().unwrap();
            assert_eq!(stored, bytes);
            stored
        };
        let first = set(1, 20_000).as_ptr();
        assert_eq!(set(2, 17_000).as_ptr(), first);
        assert_eq!(set(3, 20_000).as_ptr(), first);
        let unsent = set(4, 20_000);
        let second = set(5, 20_000).as_ptr();
        assert_eq!(unsent, vec![4; 20_000]);
        assert_ne!(set(6, 10_000).as_ptr(), second);
    }
}
