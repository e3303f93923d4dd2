//! Counts RESP2 replies as they stream past. It builds nothing and skips payloads unread, which a
//! parser cannot, so that reading a reply costs far less than the server spent on it.

use anyhow::{Result, bail, ensure};

#[derive(Default)]
pub struct Scanner {
    /// Whether a null fails the run, because it would mean that we time misses as hits.
    must_hit: bool,
    /// The start of a line whose end has not arrived.
    partial_line: Vec<u8>,
    /// Bytes still to come of a bulk string and its line end.
    payload_left: usize,
    /// Values of the current reply that have not begun. Nested arrays just add to it.
    values_left: usize,
}

impl Scanner {
    pub fn new(must_hit: bool) -> Self {
        Self { must_hit, ..Self::default() }
    }

    /// Takes the next bytes of the stream and says how many replies they complete.
    pub fn feed(&mut self, mut input: &[u8]) -> Result<usize> {
        let mut replies = 0;
        while !input.is_empty() {
            if self.payload_left == 0 {
                let Some(end) = input.iter().position(|&byte| byte == b'\n') else {
                    self.partial_line.extend_from_slice(input);
                    break;
                };
                if self.partial_line.is_empty() {
                    self.begin_value(&input[..end])?;
                } else {
                    let mut line = std::mem::take(&mut self.partial_line);
                    line.extend_from_slice(&input[..end]);
                    self.begin_value(&line)?;
                }
                input = &input[end + 1..];
            }
            let skipped = self.payload_left.min(input.len());
            self.payload_left -= skipped;
            input = &input[skipped..];
            replies += usize::from(self.payload_left == 0 && self.values_left == 0);
        }
        Ok(replies)
    }

    #[inline(always)]
    fn begin_value(&mut self, line: &[u8]) -> Result<()> {
        self.values_left = self.values_left.saturating_sub(1);
        match line {
            [b'+' | b':', ..] => {}
            [b'$' | b'*', b'-', ..] => ensure!(!self.must_hit, "a read that must hit got a null"),
            [b'$', digits @ .., b'\r'] => self.payload_left = length(digits)? + 2,
            [b'*', digits @ .., b'\r'] => self.values_left += length(digits)?,
            _ => bail!("the server replied {}", line.trim_ascii_end().escape_ascii()),
        }
        Ok(())
    }
}

#[inline(always)]
fn length(digits: &[u8]) -> Result<usize> {
    ensure!(digits.len() < 10 && digits.iter().all(u8::is_ascii_digit), "a length is malformed");
    Ok(digits.iter().fold(0, |length, digit| length * 10 + usize::from(digit - b'0')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_counts_at_its_last_byte_however_the_stream_is_cut() {
        let replies = [
            "+OK\r\n",
            "$12\r\n-ERR\r\n$-1\r\n:\r\n",
            "*3\r\n*2\r\n:1\r\n$0\r\n\r\n*0\r\n$1\r\nx\r\n",
            "*0\r\n",
            "$-1\r\n",
            ":-12\r\n",
        ];
        let stream = replies.concat();
        let ends: Vec<usize> = (1..=replies.len()).map(|n| replies[..n].concat().len()).collect();
        for size in 1..=stream.len() {
            let mut scanner = Scanner::new(false);
            let (mut fed, mut counted) = (0, 0);
            for chunk in stream.as_bytes().chunks(size) {
                fed += chunk.len();
                counted += scanner.feed(chunk).unwrap();
                assert_eq!(counted, ends.iter().filter(|&&end| end <= fed).count());
            }
        }
    }

    #[test]
    fn errors_and_unwanted_nulls_fail_the_run() {
        let failure = |input: &str| Scanner::new(true).feed(input.as_bytes()).unwrap_err();
        assert_eq!(failure("*1\r\n-ERR no\r\n").to_string(), "the server replied -ERR no");
        assert!(failure("*2\r\n:1\r\n$-1\r\n").to_string().contains("null"));
        assert!(failure("$1x\r\n").to_string().contains("malformed"));
    }
}
