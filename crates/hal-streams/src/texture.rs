//! Texture objects and surface objects.

use std::sync::Arc;

use hal_core::Result;
use hal_core::driver::{self, ViewDesc, downcast};

use crate::image::StreamImage;
use crate::{Api, ResourceDesc, query};

pub(crate) struct StreamTexture<A: Api> {
    pub(crate) object: u64,
    is_surface: bool,
    image: Arc<dyn driver::Image>,
    api: std::marker::PhantomData<A>,
}

impl<A: Api> StreamTexture<A> {
    /// # Safety
    ///
    /// As for `driver::Device::create_texture`.
    pub(crate) unsafe fn new(owner: &Arc<dyn driver::Image>, view: &ViewDesc) -> Result<Self> {
        // SAFETY: the image comes from this device, which is current, and it has the level.
        let object = unsafe {
            let StreamImage::<A> { desc, mipmap, arrays, context, .. } = downcast(&**owner);
            let (kind, handle) = match view.level {
                None if mipmap.exists() => (1, *mipmap),
                level => (0, arrays[level.unwrap_or(0) as usize]),
            };
            let resource = ResourceDesc { kind, handle, zeros: [0; 16] };
            context.within(|calls| {
                if view.storage {
                    query(|out| calls.surface_create(out, &resource))
                } else {
                    context.api.create_texture(&resource, &view.sampling, desc.format)
                }
            })?
        };
        Ok(Self { object, is_surface: view.storage, image: owner.clone(), api: Default::default() })
    }
}

impl<A: Api> Drop for StreamTexture<A> {
    fn drop(&mut self) {
        let Self { object, is_surface, .. } = *self;
        // SAFETY: `new` took the image to be this device's, and core has kept the object until its launches ended.
        unsafe {
            downcast::<StreamImage<A>>(&*self.image).context.free_later(0, move |calls| {
                if is_surface {
                    calls.surface_destroy(object)
                } else {
                    calls.texture_destroy(object)
                }
            });
        }
    }
}

// SAFETY: it is made of the one level that was asked for, or of all.
unsafe impl<A: Api> driver::Texture for StreamTexture<A> {
    fn handle(&self) -> Option<u64> {
        Some(self.object)
    }
}
