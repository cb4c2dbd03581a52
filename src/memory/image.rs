//! One-call, length-checked images.

use ocl::builders::{ImageDescriptor, ImageFormat};
use ocl::enums::{ImageChannelDataType, ImageChannelOrder, MemObjectType};
use ocl::{Image, MemFlags, OclPrm};

use super::allocation;
use crate::context::OpenCl;
use crate::error::{Error, Result};
use crate::sys;

impl OpenCl {
    /// A 2D or 3D image that holds a copy of the data, row after row.
    ///
    /// Each item of `data` is a channel or a whole pixel.
    pub fn image<T: OclPrm, const N: usize>(
        &self,
        size: [usize; N],
        order: ImageChannelOrder,
        channel: ImageChannelDataType,
        data: &[T],
    ) -> Result<Image<T>> {
        let (kind, width, height, depth) = match size[..] {
            [width, height] => (MemObjectType::Image2d, width, height, 1),
            [width, height, depth] => (MemObjectType::Image3d, width, height, depth),
            _ => return Err(Error::Invalid("an image has two or three sides".into())),
        };
        self.device().require(self.device().images, "images")?;
        let given = allocation::<T>(self.device(), data.len())?;
        let format = ImageFormat::new(order, channel);
        let pixel = format.pixel_bytes();
        let needed = size
            .iter()
            .try_fold(pixel, |all, side| all.checked_mul(*side));
        if needed != Some(given) || !pixel.is_multiple_of(size_of::<T>()) {
            return Err(Error::Invalid(format!(
                "{} items of {} bytes do not make {size:?} pixels of {pixel} bytes",
                data.len(),
                size_of::<T>()
            )));
        }
        let shape = ImageDescriptor::new(kind, width, height, depth, 0, 0, 0, None);
        let flags = MemFlags::READ_WRITE | MemFlags::COPY_HOST_PTR;
        // SAFETY: the slice has exactly the image's size, and is copied before the call returns.
        unsafe { Image::new(self.queue(), flags, format, shape, Some(data)) }
            .map_err(|error| Error::from_ocl("clCreateImage", error))
    }
}

/// Reading an image on its default queue.
pub trait ImageExt<T: OclPrm> {
    /// Reads the whole image, row after row.
    fn to_vec(&self) -> Result<Vec<T>>;
}

impl<T: OclPrm> ImageExt<T> for Image<T> {
    fn to_vec(&self) -> Result<Vec<T>> {
        let pixel = sys::memory::pixel_size(self)?;
        // `ocl` checks no length, and miscounts where an item does not divide a pixel.
        if pixel != self.pixel_element_len() * size_of::<T>() {
            let problem = format!("the image's item type does not divide its {pixel}-byte pixels");
            return Err(Error::Invalid(problem));
        }
        let mut items = vec![T::default(); self.element_count()];
        let read = self.read(&mut items).enq();
        read.map_err(|error| Error::from_ocl("clEnqueueReadImage", error))?;
        Ok(items)
    }
}
