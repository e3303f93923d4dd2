//! Reading the strings into which Redis packs small collections: listpacks, and the older forms.
//!
//! ```text
//! ziplist  bytes: u32 | last element's offset: u32 | count: u16 | (length before | element)... | 0xff
//! zipmap   count: u8 | (length | name | length | spare: u8 | value | spare bytes)... | 0xff
//! intset   width: u32 | count: u32 | integer...
//! ```

use store_core::Element;

use super::error::{Fault, Result, require};
use super::listpack;

pub const END: u8 = 0xff;
/// In a ziplist or a zipmap: the length is in the next four bytes.
const LONG: u8 = 0xfe;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    Listpack,
    Ziplist,
    Zipmap,
    IntSet,
}

impl Packing {
    #[inline(always)]
    fn damage(self) -> Fault {
        Fault::Damaged(match self {
            Self::Listpack => "a listpack is invalid",
            Self::Ziplist => "a ziplist is invalid",
            Self::Zipmap => "a zipmap is invalid",
            Self::IntSet => "an intset is invalid",
        })
    }
}

/// The elements of a packed string. It has been checked in full once [`Self::next`] gives `None`.
#[derive(Debug)]
pub struct Unpacker<'a> {
    packing: Packing,
    rest: &'a [u8],
    count: usize,
    /// The count in the header, unless it was too large for that.
    claimed: Option<usize>,
    /// The size of the element before. In an intset, that of every element.
    element_bytes: usize,
}

impl<'a> Unpacker<'a> {
    pub fn new(packing: Packing, bytes: &'a [u8]) -> Result<Self> {
        Self::open(packing, bytes).ok_or_else(|| packing.damage())
    }

    fn open(packing: Packing, bytes: &'a [u8]) -> Option<Self> {
        let (rest, claimed, element_bytes) = match packing {
            Packing::Listpack | Packing::Ziplist => {
                let count_at = if packing == Packing::Ziplist { 8 } else { 4 };
                let (header, rest) = bytes.strip_suffix(&[END])?.split_at_checked(count_at + 2)?;
                (unsigned(&header[..4]) == bytes.len()).then_some(())?;
                (rest, Some(unsigned(&header[count_at..])).filter(|&count| count < 0xffff), 0)
            }
            Packing::Zipmap => {
                let (&pairs, rest) = bytes.strip_suffix(&[END])?.split_first()?;
                (rest, (pairs < LONG).then_some(2 * usize::from(pairs)), 0)
            }
            Packing::IntSet => {
                let (header, rest) = bytes.split_at_checked(8)?;
                let width = Some(unsigned(&header[..4])).filter(|it| [2, 4, 8].contains(it))?;
                (rest, Some(unsigned(&header[4..])), width)
            }
        };
        Some(Self { packing, rest, count: 0, claimed, element_bytes })
    }

    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<Element<'a>>> {
        if self.rest.is_empty() {
            let is_whole = self.claimed.is_none_or(|claimed| claimed == self.count);
            return if is_whole { Ok(None) } else { Err(self.packing.damage()) };
        }
        let element = if self.packing == Packing::Listpack {
            listpack::read(&mut self.rest, |element| element)
        } else {
            std::hint::cold_path();
            match self.packing {
                Packing::Ziplist => self.ziplist_element(),
                Packing::Zipmap => self.zipmap_element(),
                _ => self.intset_element(),
            }
        };
        self.count += 1;
        if element.is_some() { Ok(element) } else { Err(self.packing.damage()) }
    }

    /// Shows every element to `see`. For a `see` that does little, this is quicker than [`Self::next`].
    #[inline(always)]
    #[allow(clippy::redundant_closure, reason = "a call through `&mut` would not be inlined")]
    pub fn for_each(mut self, mut see: impl FnMut(Element<'a>)) -> Result<()> {
        while self.packing == Packing::Listpack && !self.rest.is_empty() {
            let seen = listpack::read(
                &mut self.rest,
                #[inline(always)]
                |element| see(element),
            );
            seen.ok_or_else(|| Packing::Listpack.damage())?;
            self.count += 1;
        }
        while let Some(element) = self.next()? {
            see(element);
        }
        Ok(())
    }

    /// The next element, which must be there.
    #[inline(always)]
    pub fn element(&mut self) -> Result<Element<'a>> {
        let Some(element) = self.next()? else {
            return Err(Fault::Damaged("a packed value lacks an element"));
        };
        Ok(element)
    }

    /// The next element, which must be an integer.
    #[inline]
    pub fn int(&mut self) -> Result<i64> {
        match self.element()? {
            Element::Int(value) => Ok(value),
            Element::Bytes(_) => {
                Err(Fault::Damaged("a packed value has text in place of a number"))
            }
        }
    }

    /// Checks that no element is left.
    pub fn end(mut self) -> Result<()> {
        require(self.next()?.is_none(), "a packed value has too many elements")
    }

    #[inline(always)]
    fn intset_element(&mut self) -> Option<Element<'a>> {
        Some(Element::Int(signed(self.take(self.element_bytes)?)))
    }

    #[inline(always)]
    fn ziplist_element(&mut self) -> Option<Element<'a>> {
        let before = self.rest.len();
        (self.short_or_long()? == self.element_bytes).then_some(())?;
        let first = self.take(1)?[0];
        let element = match first {
            0xfe => Element::Int(signed(self.take(1)?)),
            0xc0 => Element::Int(signed(self.take(2)?)),
            0xf0 => Element::Int(signed(self.take(3)?)),
            0xd0 => Element::Int(signed(self.take(4)?)),
            0xe0 => Element::Int(signed(self.take(8)?)),
            0xf1..=0xfd => Element::Int((first - 0xf1).into()),
            ..0xc0 => {
                let (high, more) = [(first, 0), (first & 0x3f, 1), (0, 4)][usize::from(first >> 6)];
                let add = |len: usize, &byte: &u8| len << 8 | usize::from(byte);
                let len = self.take(more)?.iter().fold(high.into(), add);
                Element::from(self.take(len)?)
            }
            _ => return None,
        };
        self.element_bytes = before - self.rest.len();
        Some(element)
    }

    #[inline(always)]
    fn zipmap_element(&mut self) -> Option<Element<'a>> {
        let len = self.short_or_long()?;
        let is_value = self.count % 2 == 1;
        let spare = if is_value { self.take(1)?[0].into() } else { 0 };
        Some(Element::from(&self.take(len + spare)?[..len]))
    }

    #[inline(always)]
    fn short_or_long(&mut self) -> Option<usize> {
        match self.take(1)?[0] {
            END => None,
            LONG => self.take(4).map(unsigned),
            short => Some(short.into()),
        }
    }

    #[inline(always)]
    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        take(&mut self.rest, len)
    }
}

/// Takes `len` bytes off `rest`, if it has so many.
#[inline(always)]
pub fn take<'a>(rest: &mut &'a [u8], len: usize) -> Option<&'a [u8]> {
    let taken;
    (taken, *rest) = rest.split_at_checked(len)?;
    Some(taken)
}

/// The number in up to four little-endian bytes.
#[inline]
pub fn unsigned(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte))
}

/// The number in one to eight little-endian bytes.
#[inline]
pub fn signed(bytes: &[u8]) -> i64 {
    let (&top, lower) = bytes.split_last().expect("a number has a byte");
    lower.iter().rev().fold((top as i8).into(), |value: i64, &byte| value << 8 | i64::from(byte))
}
