//! Changing a list, and moving it between its two forms.

use std::ops::Range;

use super::limits::{MAX_SURPLUS, listpack_bytes};
use super::{ChunkedList, End, Form, List, ListLimits, run};
use crate::{Element, LengthClass, Object, Packing, Slot, Type, ValueMut, WrongType};

/// The most in a packed list, where finding an element walks all those before it.
const PACKED_MAX_LEN: usize = 128;
const PACKED_MAX_BYTES: usize = 4000;
/// The length comes first.
const RUN_AT: usize = 1;

/// A list to change. A missing key is an empty list, and a list that is emptied deletes its key.
pub struct ListMut<'a> {
    slot: Slot<'a>,
    limits: ListLimits,
}

impl<'a> Slot<'a> {
    /// The value, as a list to change.
    #[inline(always)]
    pub fn edit_list(mut self, limits: ListLimits) -> Result<ListMut<'a>, WrongType> {
        self.begin_edit(LengthClass::new(Type::List, self.list()?.map_or(0, List::len)));
        Ok(ListMut { slot: self, limits })
    }
}

impl ListMut<'_> {
    /// The list as it now is.
    #[inline(always)]
    pub fn view(&self) -> List<'_> {
        self.slot.list().ok().flatten().unwrap_or_default()
    }

    /// Adds `texts` at `end`, one after another, and gives the new length.
    #[inline]
    pub fn push(&mut self, end: End, texts: &[impl AsRef<[u8]>]) -> usize {
        let mut len = self.expect(texts.len(), texts.iter().map(|text| text.as_ref().len()).sum());
        for text in texts {
            let element = Element::from(text.as_ref());
            match self.view().0 {
                Form::Packed { run, .. } if has_room(len, run, element) => {
                    let at = if end == End::Head { 0 } else { run.len() };
                    self.splice(at..at, Some(element), len + 1);
                }
                _ => self.chunked().push(end, element),
            }
            len += 1;
        }
        self.recount(len);
        len
    }

    /// Adds `text` beside the first `pivot`, on the side of `end`, and says whether there is one.
    pub fn insert(&mut self, pivot: &[u8], end: End, text: &[u8]) -> bool {
        if !self.slot.exists() {
            return false;
        }
        let (len, element) = (self.expect(1, text.len()), Element::from(text));
        let found = self.view().positions(pivot.into(), End::Head, len).next();
        let Some(index) = found.map(|index| index + usize::from(end == End::Tail)) else {
            return false;
        };
        match self.view().0 {
            Form::Packed { run, .. } if has_room(len, run, element) => {
                let at = run::skip(run, index);
                self.splice(at..at, Some(element), len + 1);
            }
            _ if index == len => self.chunked().push(End::Tail, element),
            _ => self.chunked().insert(index, element),
        }
        self.recount(len + 1);
        true
    }

    /// Replaces the element at `index`, and says whether there is one.
    #[inline]
    pub fn set(&mut self, index: usize, text: &[u8]) -> bool {
        if !self.slot.exists() {
            return false;
        }
        let (len, element) = (self.expect(1, text.len()), Element::from(text));
        match self.view().0 {
            _ if index >= len => return false,
            Form::Packed { run, .. } if has_room(len - 1, run, element) => {
                self.splice(run::span(run, run::skip(run, index), 1), Some(element), len);
            }
            _ => {
                self.chunked().set(index, element);
                self.after_shrinking();
            }
        }
        true
    }

    /// Removes the element at `end`, once `see` has seen it, and says whether there was one.
    #[inline]
    pub fn pop(&mut self, end: End, mut see: impl FnMut(Element<'_>)) -> bool {
        match self.view().0 {
            Form::Packed { len: 0, .. } => return false,
            Form::Packed { len, run } => {
                let at = if end == End::Head { 0 } else { run::skip(run, len - 1) };
                let (element, rest) = Element::read(&run[at..]);
                see(element);
                self.splice(at..run.len() - rest.len(), None, len - 1);
            }
            Form::Chunked(_) => {
                self.chunked().pop(end, see);
                self.after_shrinking();
            }
        }
        true
    }

    /// Removes up to `count` elements at `end`. Many are freed in the background.
    #[inline]
    pub fn cut(&mut self, end: End, count: usize) {
        let list = self.view();
        match list.0 {
            _ if count == 0 => {}
            _ if count >= list.len() => _ = self.slot.delete(),
            Form::Packed { len, run } => {
                let range = match end {
                    End::Head => 0..run::skip(run, count),
                    End::Tail => run::skip(run, len - count)..run.len(),
                };
                self.splice(range, None, len - count);
            }
            Form::Chunked(_) => {
                let reclaimer = self.slot.reclaimer();
                self.chunked().cut(end, count, reclaimer);
                self.after_shrinking();
            }
        }
    }

    /// Removes all elements outside `range`.
    #[inline]
    pub fn trim(&mut self, range: Range<usize>) {
        self.cut(End::Tail, self.view().len().saturating_sub(range.end));
        self.cut(End::Head, range.start);
        // Redis takes a new look at its limits even if nothing went.
        self.after_shrinking();
    }

    /// Removes the `limit` copies of `text` that are nearest to `end`, and says how many there were.
    pub fn remove_copies(&mut self, text: &[u8], end: End, limit: usize) -> usize {
        let (list, element) = (self.view(), Element::from(text));
        let wanted = if end == End::Head { limit.min(1) } else { limit };
        let Some(first) = list.positions(element, end, usize::MAX).take(wanted).last() else {
            return 0;
        };
        let Form::Packed { len, run } = list.0 else {
            let removed = self.chunked().remove_copies(first, element, limit);
            self.after_shrinking();
            return removed;
        };
        let (at, run_bytes) = (run::skip(run, first), run.len());
        let rest = &mut self.slot.resize_packed(Packing::List, RUN_AT + run_bytes)[RUN_AT + at..];
        let (removed, kept_bytes) = run::squeeze(rest, element, limit);
        self.splice(at + kept_bytes..run_bytes, None, len - removed);
        removed
    }

    /// Ends its being compact, as Redis would on hearing of `count` more elements with that many
    /// bytes of text. Gives the present length.
    #[inline]
    fn expect(&mut self, count: usize, text_bytes: usize) -> usize {
        let list = self.view();
        let len = list.len();
        let allows = |bytes| self.limits.allow(len + count, bytes + text_bytes);
        let is_outgrown = match list.0 {
            Form::Packed { run, .. } => {
                !allows(run.len() + len * MAX_SURPLUS) && !allows(listpack_bytes(run))
            }
            Form::Chunked(list) => list.is_compact && !allows(list.listpack_bytes()),
        };
        if is_outgrown {
            self.chunked().is_compact = false;
        }
        len
    }

    #[inline(always)]
    fn recount(&mut self, len: usize) {
        self.slot.recount(LengthClass::new(Type::List, len));
    }

    /// Replaces `range` of a packed list's run, which leaves it with `len` elements.
    #[inline]
    fn splice(&mut self, range: Range<usize>, element: Option<Element<'_>>, len: usize) {
        if len == 0 {
            self.slot.delete();
            return;
        }
        self.recount(len);
        let bytes = element.map_or(0, Element::packed_len);
        let place = match self.slot.exists() {
            true => {
                let range = RUN_AT + range.start..RUN_AT + range.end;
                self.slot.splice_packed(Packing::List, range, bytes)
            }
            false => &mut self.slot.resize_packed(Packing::List, RUN_AT + bytes)[RUN_AT..],
        };
        if let Some(element) = element {
            element.write(place);
        }
        if let Some(ValueMut::Packed(_, packed)) = self.slot.value_mut() {
            packed[0] = len as u8;
        }
    }

    /// The list in its large form, to which a packed one moves.
    #[inline]
    fn chunked(&mut self) -> &mut ChunkedList {
        if let Form::Packed { run, .. } = self.view().0 {
            let list = ChunkedList::of(run);
            self.slot.set_object(Object::List(list), self.slot.deadline());
        }
        match self.slot.value_mut() {
            Some(ValueMut::Object(Object::List(list))) => list,
            _ => unreachable!("a list that is not packed is an object"),
        }
    }

    /// Makes a large list compact or packed again, once it is well within the limits for that.
    #[inline]
    fn after_shrinking(&mut self) {
        let Some(ValueMut::Object(Object::List(list))) = self.slot.value_mut() else { return };
        let (len, bytes) = (list.len(), list.listpack_bytes());
        list.is_compact |= self.limits.halved().allow(len, bytes);
        if len == 0 {
            self.slot.delete();
        } else if list.is_compact && len <= PACKED_MAX_LEN / 2 && bytes <= PACKED_MAX_BYTES / 2 {
            let mut packed = vec![len as u8];
            list.runs().for_each(|run| packed.extend_from_slice(run));
            self.slot.set_packed(Packing::List, &packed, self.slot.deadline());
        }
        self.recount(len);
    }
}

/// Whether a packed list of `len` elements can take another.
#[inline]
fn has_room(len: usize, run: &[u8], element: Element<'_>) -> bool {
    can_pack(len + 1, run.len() + element.packed_len())
}

#[inline]
pub(super) fn can_pack(len: usize, run_bytes: usize) -> bool {
    len <= PACKED_MAX_LEN && run_bytes <= PACKED_MAX_BYTES
}
