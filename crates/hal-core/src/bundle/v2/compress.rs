//! Compressed bytes, which cannot unpack to more than they say.

use miniz_oxide::deflate::compress_to_vec_zlib;
use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_zlib_with_limit};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::bundle::damaged;
use crate::contract::error::check_limit;

/// zlib's usual level. Build scripts run unoptimised, and the highest saves little more.
const LEVEL: u8 = 6;

#[derive(Serialize, Deserialize)]
pub(super) struct Compressed {
    unpacked_bytes: u64,
    /// A zlib stream, which ends in a checksum of the unpacked bytes.
    stream: Vec<u8>,
}

impl Compressed {
    /// Refuses more than `max_bytes`, which a reader would not unpack. Errors call the bytes `what`.
    pub(super) fn new(what: &str, bytes: &[u8], max_bytes: u64) -> Result<Self> {
        let unpacked_bytes = bytes.len() as u64;
        check_limit(
            &format!("the size of {what}"),
            "bytes in a bundle's part",
            unpacked_bytes,
            max_bytes,
        )?;
        Ok(Self { unpacked_bytes, stream: compress_to_vec_zlib(bytes, LEVEL) })
    }

    /// A few bytes can stand for a thousand times as many. So the stated size is checked before any work is
    /// done, and unpacking stops as soon as it passes that.
    pub(super) fn unpack(&self, what: &str, max_bytes: u64) -> Result<Vec<u8>> {
        let stated = self.unpacked_bytes;
        if stated > max_bytes {
            return Err(damaged(format_args!(
                "{what} would have {stated} bytes, above the limit of {max_bytes}"
            )));
        }
        // The byte to spare lets the decoder reach the checksum once the output is complete.
        let problem = match decompress_to_vec_zlib_with_limit(&self.stream, stated as usize + 1) {
            Ok(bytes) if bytes.len() as u64 == stated => return Ok(bytes),
            Ok(_) => "does not have its stated size",
            Err(error) => match error.status {
                TINFLStatus::HasMoreOutput => "does not have its stated size",
                TINFLStatus::Adler32Mismatch => "fails its checksum",
                _ => "does not decompress",
            },
        };
        Err(damaged(format_args!("{what} {problem}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    const MEGABYTE: u64 = 1 << 20;

    fn zeros() -> Compressed {
        Compressed::new("it", &vec![0; MEGABYTE as usize], MEGABYTE).unwrap()
    }

    #[test]
    fn the_limit_is_the_same_for_writing_and_reading() {
        assert_eq!(zeros().unpack("it", MEGABYTE).map(|bytes| bytes.len() as u64), Ok(MEGABYTE));
        let unread = zeros().unpack("it", MEGABYTE - 1).unwrap_err();
        assert!(unread.to_string().contains("above the limit of 1048575"), "{unread}");
        let unwritten = Compressed::new("it", &[0; 9], 8).err().map(|error| error.kind());
        assert_eq!(unwritten, Some(ErrorKind::ResourceLimit));
        assert_eq!(Compressed::new("it", &[], 8).unwrap().unpack("it", 8), Ok(Vec::new()));
    }

    /// The stream lacks its end, so reading that far would give another error.
    #[test]
    fn unpacking_stops_at_the_stated_size() {
        let mut bomb = Compressed { unpacked_bytes: 100, ..zeros() };
        bomb.stream.truncate(bomb.stream.len() / 2);
        let error = bomb.unpack("it", MEGABYTE).unwrap_err();
        assert!(error.to_string().contains("stated size"), "{error}");
    }

    #[test]
    fn fewer_bytes_than_stated_are_refused() {
        let short = Compressed { unpacked_bytes: MEGABYTE + 1, ..zeros() };
        assert!(short.unpack("it", 2 * MEGABYTE).unwrap_err().to_string().contains("stated size"));
    }
}
