//! The settings that shape values, in the forms that the data types take them in.

use persist::rdb;
use store_core::stream::TokenLimits;
use store_core::{HashLimits, ListLimits, SetLimits, SortedSetLimits};

use super::Settings;

impl Settings {
    /// The limits of every type, for loading values from a file or a payload.
    pub fn load_limits(&self) -> rdb::Limits {
        rdb::Limits {
            hash: self.hash_limits(),
            list: self.list_limits(),
            set: self.set_limits(),
            sorted_set: self.sorted_set_limits(),
            tokens: self.token_limits(),
        }
    }

    #[inline]
    pub(crate) fn hash_limits(&self) -> HashLimits {
        HashLimits {
            max_len: self.hash_max_listpack_entries,
            max_element_bytes: self.hash_max_listpack_value,
        }
    }

    #[inline]
    pub(crate) fn list_limits(&self) -> ListLimits {
        ListLimits::new(self.list_max_listpack_size)
    }

    #[inline]
    pub(crate) fn set_limits(&self) -> SetLimits {
        SetLimits {
            intset_len: self.set_max_intset_entries,
            listpack_len: self.set_max_listpack_entries,
            member_bytes: self.set_max_listpack_value,
        }
    }

    #[inline]
    pub(crate) fn sorted_set_limits(&self) -> SortedSetLimits {
        SortedSetLimits {
            members: self.zset_max_listpack_entries,
            member_bytes: self.zset_max_listpack_value,
        }
    }

    #[inline]
    pub(crate) fn token_limits(&self) -> TokenLimits {
        TokenLimits { seconds: self.stream_idmp_duration, tokens: self.stream_idmp_maxsize }
    }
}
