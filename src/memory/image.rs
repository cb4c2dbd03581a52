//! One-call, length-checked images.

use ocl::builders::{ImageDescriptor, ImageFormat};
use ocl::enums::{ImageChannelDataType, ImageChannelOrder, MemObjectType};
use ocl::{Image, MemFlags, OclPrm};

use super::checks::{allocation_size, queue_for};
use crate::context::OpenCl;
use crate::context::ordering::{self, Access, Command, Region};
use crate::error::{Error, Result};
use crate::sys;

impl OpenCl {
    /// A 1D, 2D or 3D image that holds a copy of the data, row after row.
    ///
    /// Each item of `data` is a channel or a whole pixel.
    pub fn image<T: OclPrm, const N: usize>(
        &self,
        size: [usize; N],
        order: ImageChannelOrder,
        channel: ImageChannelDataType,
        data: &[T],
    ) -> Result<Image<T>> {
        let (kind, sides) = match size[..] {
            [width] => (MemObjectType::Image1d, [width, 1, 1]),
            [width, height] => (MemObjectType::Image2d, [width, height, 1]),
            [width, height, depth] => (MemObjectType::Image3d, [width, height, depth]),
            _ => {
                return Err(Error::Invalid(
                    "an image has one, two or three sides".into(),
                ));
            }
        };
        let (format, flags) = (ImageFormat::new(order, channel), MemFlags::READ_WRITE);
        let given = allocation_size::<T>(self.device(), data.len())?;
        // Drivers differ on the size of some formats' pixels, so a tiny image is asked.
        // SAFETY: there is no data.
        let tiny = unsafe { self.new_image::<u8>(kind, [2; 3], &format, flags, None) }?;
        let pixel = sys::memory::pixel_size(&tiny)?;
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
        // SAFETY: the slice has exactly the image's size.
        unsafe { self.new_image(kind, sides, &format, flags, Some(data)) }
    }

    /// An image whose third side is its depth, or an array's length.
    ///
    /// # Safety
    /// Any `data` must be as large as the image.
    pub(crate) unsafe fn new_image<T: OclPrm>(
        &self,
        kind: MemObjectType,
        [width, height, layers]: [usize; 3],
        format: &ImageFormat,
        mut flags: MemFlags,
        data: Option<&[T]>,
    ) -> Result<Image<T>> {
        self.device().require(self.device().images, "images")?;
        let (order, channel) = (format.channel_order, format.channel_data_type);
        let known = Image::<T>::supported_formats(self.context(), flags, kind)?;
        let mut known = known.iter().flatten();
        let has = known.any(|it| (it.channel_order, it.channel_data_type) == (order, channel));
        self.device()
            .require(has, &format!("images of {order:?} {channel:?}"))?;
        let shape = ImageDescriptor::new(kind, width, height, layers, layers, 0, 0, None);
        flags.set(MemFlags::COPY_HOST_PTR, data.is_some());
        // SAFETY: the caller vouches for the data's size, and it is copied during the call.
        let image = unsafe { Image::new(self.queue(), flags, format.clone(), shape, data) }
            .map_err(|error| Error::from_ocl("clCreateImage", error))?;
        ordering::note_new(&image);
        Ok(image)
    }
}

/// Reading an image on its default queue, after the launches that write it on any queue.
pub trait ImageExt<T: OclPrm> {
    /// Reads the whole image, row after row and layer after layer.
    fn to_vec(&self) -> Result<Vec<T>>;
}

impl<T: OclPrm> ImageExt<T> for Image<T> {
    fn to_vec(&self) -> Result<Vec<T>> {
        // `ocl` knows no array's length, so the sizes come from the driver.
        let (pixel, region) = (
            sys::memory::pixel_size(self)?,
            sys::memory::image_region(self)?,
        );
        if !pixel.is_multiple_of(size_of::<T>()) {
            let problem = format!("the image's item type does not divide its {pixel}-byte pixels");
            return Err(Error::Invalid(problem));
        }
        let queue = queue_for(self, self.default_queue())?;
        let len = region.iter().product::<usize>() * (pixel / size_of::<T>());
        let mut items = vec![T::default(); len];
        Command::transfer(queue, &[Access::read(Region::of(self))]).run(|events| {
            // SAFETY: the vector has the image's size, and an `OclPrm` is plain bytes.
            unsafe {
                sys::memory::read_image(queue, self, region, items.as_mut_ptr().cast(), events)
            }
        })?;
        Ok(items)
    }
}
