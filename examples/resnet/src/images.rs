//! From image files to the model's input, as timm prepares them for evaluation.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use tapeless::prelude::*;

use crate::Result;
use crate::model::{Batch, Height, Images, Width};

const LARGEST_FILE: u64 = 1 << 28;
const MOST_PIXELS: u64 = 1 << 27;
/// A longer strip is trimmed before it is resized, which could otherwise take any amount of memory.
const LONGEST_ASPECT: u32 = 8;

/// Resizes an image's shorter side to `side / crop_share`, cuts out the middle, and normalises it.
#[derive(Clone, Copy, Debug)]
pub struct Preprocessing {
    pub(crate) side: u32,
    pub(crate) crop_share: f64,
    pub(crate) filter: FilterType,
    pub(crate) mean: [f32; 3],
    pub(crate) deviation: [f32; 3],
}

impl Preprocessing {
    /// A batch of JPEG or PNG files.
    pub fn load<D: Device>(&self, paths: &[impl AsRef<Path>], device: D) -> Result<Images<D>> {
        let mut values = Vec::new();
        for path in paths.iter().map(AsRef::as_ref) {
            let image = decode(path).map_err(|why| format!("{}: {why}", path.display()))?;
            self.append(image, &mut values);
        }
        let side = self.side as usize;
        let shape = (Batch(paths.len()), Const, Height(side), Width(side));
        Ok(Tensor::from_slice(&values, shape, device)?)
    }

    fn append(&self, mut image: DynamicImage, values: &mut Vec<f32>) {
        let shorter = image.width().min(image.height());
        let longest = LONGEST_ASPECT * shorter;
        if image.width().max(image.height()) > longest {
            image = middle(
                &image,
                image.width().min(longest),
                image.height().min(longest),
            );
        }
        let target = (f64::from(self.side) / self.crop_share) as u64;
        let scaled = |length| (u64::from(length) * target / u64::from(shorter)) as u32;
        let resized =
            image.resize_exact(scaled(image.width()), scaled(image.height()), self.filter);
        let square = middle(&resized, self.side, self.side);
        for channel in 0..3 {
            let (mean, deviation) = (self.mean[channel], self.deviation[channel]);
            let levels = square.as_bytes()[channel..].iter().step_by(3);
            values.extend(levels.map(|&level| (f32::from(level) / 255.0 - mean) / deviation));
        }
    }
}

fn middle(image: &DynamicImage, width: u32, height: u32) -> DynamicImage {
    // torchvision rounds a half as Python does.
    let margin = |spare: u32| (f64::from(spare) / 2.0).round_ties_even() as u32;
    let (left, top) = (
        margin(image.width() - width),
        margin(image.height() - height),
    );
    image.crop_imm(left, top, width, height)
}

/// The image in 8-bit RGB, turned the way that the camera was held.
fn decode(path: &Path) -> Result<DynamicImage> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(LARGEST_FILE + 1)
        .read_to_end(&mut bytes)?;
    let format = match image::guess_format(&bytes) {
        _ if bytes.len() as u64 > LARGEST_FILE => {
            return Err(format!("it is larger than the limit of {LARGEST_FILE} bytes").into());
        }
        Ok(ImageFormat::Jpeg) if !has_jpeg_end(&bytes) => {
            return Err("the JPEG is damaged or cut short".into());
        }
        Ok(format @ (ImageFormat::Jpeg | ImageFormat::Png)) => format,
        _ => return Err("it is not a JPEG or PNG image".into()),
    };
    let mut decoder = ImageReader::with_format(Cursor::new(&bytes[..]), format).into_decoder()?;
    let (width, height) = decoder.dimensions();
    if !(1..=MOST_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
        return Err(
            format!("it has {width} x {height} pixels, and the limit is {MOST_PIXELS}").into(),
        );
    }
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from(DynamicImage::from_decoder(decoder)?.into_rgb8());
    image.apply_orientation(orientation);
    Ok(image)
}

/// Whether the marker of the end follows the first scan. The decoder would fill a gap with grey.
fn has_jpeg_end(mut bytes: &[u8]) -> bool {
    // Segments are stepped over whole, since one may hold a thumbnail with an end of its own.
    loop {
        bytes = match *bytes {
            [0xff, 0xda, ref scans @ ..] => {
                return scans.windows(2).any(|pair| pair == [0xff, 0xd9]);
            }
            [0xff, marker, high, low, ..] if !matches!(marker, 0xd8 | 0xff) => {
                let length = usize::from(u16::from_be_bytes([high, low]));
                bytes.get(2 + length..).unwrap_or_default()
            }
            [_, ref rest @ ..] => rest,
            [] => return false,
        };
    }
}
