//! Image and sound files, decoded as TensorFlow decodes them, and the smallest such files to send a model.
//!
//! A header may declare any size, so each decoder works out what it would take before it takes any.

mod bmp;
mod gif;
mod jpeg;
mod picture;
mod png;
pub mod wav;

pub use jpeg::{grey_jpeg, jpeg_dims};
pub use picture::{Picture, Wanted};
pub use png::grey_png;

/// A kind of file, as its first bytes tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileType {
    Jpeg,
    Png,
    Gif,
    Bmp,
    WebP,
    Wav,
}

impl FileType {
    pub fn of(bytes: &[u8]) -> Option<Self> {
        Some(match bytes {
            [0xff, 0xd8, 0xff, ..] => Self::Jpeg,
            [0x89, b'P', b'N', b'G', ..] => Self::Png,
            [b'G', b'I', b'F', b'8', ..] => Self::Gif,
            [b'B', b'M', ..] => Self::Bmp,
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Self::WebP,
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => Self::Wav,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Jpeg => "JPEG",
            Self::Png => "PNG",
            Self::Gif => "GIF",
            Self::Bmp => "BMP",
            Self::WebP => "WebP",
            Self::Wav => "WAV",
        }
    }
}

/// Why a file was not decoded.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum MediaError {
    #[error("it is not a JPEG, PNG, GIF or BMP file")]
    NotAnImage,
    #[error("the {} file is not valid: {}", .0.name(), .1)]
    Damaged(FileType, String),
    /// The file is sound, but cannot be given in the form that was asked for.
    #[error("{0}")]
    Unsupported(String),
    /// Decoding would take this many bytes, which is more than was allowed.
    #[error("decoding it would take {}", crate::report::byte_size(*.0))]
    TooLarge(u64),
}

type Result<T> = std::result::Result<T, MediaError>;

fn damaged(file: FileType, reason: impl ToString) -> MediaError {
    MediaError::Damaged(file, reason.to_string().trim().trim_end_matches('.').into())
}

/// The product of some sizes, if that many bytes are allowed.
fn allowed(sizes: &[usize], most_bytes: u64) -> Result<usize> {
    let bytes = sizes.iter().fold(1u64, |bytes, &size| bytes.saturating_mul(size as u64));
    if bytes > most_bytes { Err(MediaError::TooLarge(bytes)) } else { Ok(bytes as usize) }
}

/// Decodes a JPEG, PNG, GIF or BMP file.
pub fn decode_image(bytes: &[u8], wanted: Wanted) -> Result<Picture> {
    let picture = match FileType::of(bytes) {
        Some(FileType::Jpeg) => jpeg::decode(bytes, wanted),
        Some(FileType::Png) => png::decode(bytes, wanted),
        Some(FileType::Gif) => gif::decode(bytes, wanted),
        Some(FileType::Bmp) => bmp::decode(bytes, wanted),
        Some(FileType::WebP) => Err(MediaError::Unsupported("there is no decoder for WebP files".into())),
        Some(FileType::Wav) | None => Err(MediaError::NotAnImage),
    }?;
    Ok(match wanted.channels {
        Some(channels) => picture.with_channels(channels),
        None => picture,
    })
}

#[cfg(test)]
mod tests;
