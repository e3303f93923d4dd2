//! The errors that a Rust function hands to Lua.

/// Why a function failed. It is one pointer wide, so that results stay in registers.
#[derive(Debug)]
pub struct LuaError(pub(super) Option<Box<Message>>);

#[derive(Debug)]
pub(super) struct Message {
    pub text: Vec<u8>,
    pub prefix: Prefix,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Prefix {
    None,
    Position,
    Argument(i32),
}

impl LuaError {
    /// The value on top of the stack, as a failed [`Stack::call`](super::Stack::call) leaves it.
    pub const ON_STACK: Self = Self(None);

    /// `text` after the caller's position, like `luaL_error`.
    #[cold]
    pub fn new(text: impl Into<Vec<u8>>) -> Self {
        Self::with(Prefix::Position, text.into())
    }

    /// `text` as it is.
    #[cold]
    pub fn bare(text: impl Into<Vec<u8>>) -> Self {
        Self::with(Prefix::None, text.into())
    }

    /// `bad argument #position to 'name' (text)`, like `luaL_argerror`.
    #[cold]
    pub fn argument(position: i32, text: impl Into<Vec<u8>>) -> Self {
        Self::with(Prefix::Argument(position), text.into())
    }

    /// The text, for an error that is not on the stack.
    pub fn into_text(self) -> Option<Vec<u8>> {
        self.0.map(|message| message.text)
    }

    /// What Lua says when the memory limit is reached.
    #[cold]
    pub fn out_of_memory() -> Self {
        Self::bare("not enough memory")
    }

    fn with(prefix: Prefix, text: Vec<u8>) -> Self {
        Self(Some(Box::new(Message { text, prefix })))
    }
}
