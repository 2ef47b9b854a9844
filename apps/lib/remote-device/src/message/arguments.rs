//! The arguments of a lone launch, which follow its message as pairs of little-endian u64s. Launches
//! come by the thousand, and this form is far quicker to write and read than postcard's.

use xrun_engine::device::{Address, Buffer, DeviceError, Result};

pub fn encode(arguments: &[Address], into: &mut Vec<u8>) {
    into.clear();
    for Address { buffer, offset } in arguments {
        let words = [buffer.0, *offset].map(|word| (word as u64).to_le_bytes());
        into.extend_from_slice(words.as_flattened());
    }
}

pub fn decode(bytes: &[u8], into: &mut Vec<Address>) -> Result<()> {
    let (numbers, odd_bytes) = bytes.as_chunks();
    let ((pairs, []), []) = (numbers.as_chunks(), odd_bytes) else {
        return Err(DeviceError::Invalid("a launch's last argument is cut short".into()));
    };
    into.clear();
    into.extend(pairs.iter().map(|pair| {
        let [buffer, offset] = pair.map(|bytes| u64::from_le_bytes(bytes) as usize);
        Address { buffer: Buffer(buffer), offset }
    }));
    Ok(())
}
