//! RDB files and payloads, through the public interface.

mod damage;
mod files;
mod model;
mod old_encodings;
mod round_trips;
mod samples;

use persist::rdb::{Error, Limits, Part, Payload, ReadOptions, Reader, Record};
use store_core::{Entry, Stamp};

/// Redis's CRC-64, a bit at a time.
fn checksum(bytes: &[u8]) -> [u8; 8] {
    let shift = |sum: u64, _| (sum >> 1) ^ ((sum & 1) * 0x95ac_9329_ac4b_c9b5);
    bytes.iter().fold(0, |sum, &byte| (0..8).fold(sum ^ u64::from(byte), shift)).to_le_bytes()
}

fn sealed(body: &[u8], version: u16) -> Vec<u8> {
    let summed = [body, &version.to_le_bytes()].concat();
    [&summed[..], &checksum(&summed)].concat()
}

fn file_of(header: &str, records: &[&[u8]]) -> Vec<u8> {
    let summed = [header.as_bytes(), &records.concat(), b"\xff"].concat();
    [&summed[..], &checksum(&summed)].concat()
}

fn restore(payload: &[u8]) -> Result<Entry, Error> {
    Payload::open(payload).unwrap().entry(b"k", None, Stamp::default(), Limits::default())
}

/// Every key and every error of a file, in order.
fn outcomes(file: &[u8]) -> Vec<Result<Record, Error>> {
    let keys = |part| match part {
        Ok(Part::Keys(batch)) => batch.into_iter().collect(),
        Ok(_) => Vec::new(),
        Err(error) => vec![Err(error)],
    };
    match Reader::new(file, ReadOptions::default()) {
        Ok(reader) => reader.flat_map(keys).collect(),
        Err(error) => vec![Err(error)],
    }
}

fn load(file: &[u8]) -> Result<Vec<Record>, Error> {
    outcomes(file).into_iter().collect()
}
