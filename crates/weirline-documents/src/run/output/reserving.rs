//! A new file that reserves its room ahead of its writes.

use std::fs::File;
use std::io::{self, Write};

const UNRESERVED_BYTES: u64 = 1 << 20;
const MOST_AHEAD_BYTES: u64 = 32 << 20;

/// ext4 books each page of a write into unreserved room by itself, which doubles its cost.
///
/// It is only for a path where no file is yet: ext4 flushes a file that replaces another, lest a
/// power cut leave neither, but not what was written into reserved room.
pub(super) struct Reserving {
    file: File,
    written: u64,
    reserved: u64,
}

impl Reserving {
    pub fn new(file: File) -> Self {
        Self { file, written: 0, reserved: UNRESERVED_BYTES }
    }
}

impl Write for Reserving {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let end = self.written + bytes.len() as u64;
        if end > self.reserved {
            self.reserved = end + end.min(MOST_AHEAD_BYTES);
            // Where this fails the write finds its own room, or says that there is none.
            #[cfg(target_os = "linux")]
            let _ = rustix::fs::fallocate(
                &self.file,
                rustix::fs::FallocateFlags::KEEP_SIZE,
                self.written,
                self.reserved - self.written,
            );
        }
        let count = self.file.write(bytes)?;
        self.written += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Drop for Reserving {
    /// Gives back the room that was not needed.
    fn drop(&mut self) {
        if self.reserved > UNRESERVED_BYTES {
            let _ = self.file.set_len(self.written);
        }
    }
}
