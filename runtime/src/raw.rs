//! Tensors with their types erased, which is how ops see them.

use std::sync::{Arc, Weak};

use tapeless_kernels::{DType, Input, Layout, Output, Sizes};

use crate::autodiff::Pending;
use crate::device::RawDevice;
use crate::memory::Storage;
use crate::ops::indexing::EdgeOrder;

/// A view of shared memory. Cloning it copies one pointer.
#[derive(Clone)]
pub(crate) struct RawTensor(Arc<View>);

/// A tensor that may have been freed.
pub(crate) struct WeakTensor(Weak<View>);

impl WeakTensor {
    pub(crate) fn upgrade(&self) -> Option<RawTensor> {
        self.0.upgrade().map(RawTensor)
    }

    pub(crate) fn is(&self, tensor: &RawTensor) -> bool {
        self.0.as_ptr() == Arc::as_ptr(&tensor.0)
    }
}

/// The first view of a storage holds it, so that a new tensor costs one allocation.
enum Memory {
    Own(Storage),
    /// Always a view that holds its own.
    Of(Arc<View>),
}

struct View {
    memory: Memory,
    /// How many elements of the storage come before the first.
    offset: usize,
    layout: Layout,
    dtype: DType,
    /// For indices: a size that every value is below.
    bound: Option<usize>,
    pending: Option<Pending>,
    edge_order: EdgeOrder,
}

impl View {
    #[inline]
    fn storage(&self) -> &Storage {
        let mut view = self;
        loop {
            match &view.memory {
                Memory::Own(storage) => return storage,
                Memory::Of(first) => view = first,
            }
        }
    }

    #[inline]
    fn unshared_storage(self: &mut Arc<Self>) -> Option<&mut Storage> {
        match &mut Arc::get_mut(self)?.memory {
            Memory::Own(storage) => Some(storage),
            Memory::Of(first) => first.unshared_storage(),
        }
    }
}

impl RawTensor {
    /// This tensor's memory, for another view.
    fn lent(&self) -> Memory {
        Memory::Of(match &self.0.memory {
            Memory::Own(_) => self.0.clone(),
            Memory::Of(first) => first.clone(),
        })
    }

    pub(crate) fn downgrade(&self) -> WeakTensor {
        WeakTensor(Arc::downgrade(&self.0))
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.0.layout
    }

    pub(crate) fn sizes(&self) -> &Sizes {
        &self.0.layout.sizes
    }

    pub(crate) fn dtype(&self) -> DType {
        self.0.dtype
    }

    pub(crate) fn bound(&self) -> Option<usize> {
        self.0.bound
    }

    pub(crate) fn storage(&self) -> &Storage {
        self.0.storage()
    }

    pub(crate) fn device(&self) -> RawDevice {
        self.storage().device()
    }

    /// Whether the storage holds these elements in row-major order, and nothing else.
    pub(crate) fn fills_storage(&self) -> bool {
        let bytes = self.sizes().count().checked_mul(self.dtype().size());
        self.layout().is_contiguous() && bytes == Some(self.storage().len())
    }

    /// A view of `length` positions from `start` along `axis`, which has them.
    pub(crate) fn narrowed(&self, axis: usize, start: usize, length: usize) -> Self {
        let mut layout = *self.layout();
        layout.sizes[axis] = length;
        // An empty view could otherwise start past the end of the storage.
        let skipped = match layout.sizes.count() {
            0 => 0,
            _ => start * layout.strides[axis],
        };
        Self(Arc::new(View {
            memory: self.lent(),
            offset: self.0.offset + skipped,
            layout,
            pending: None,
            edge_order: EdgeOrder::default(),
            ..*self.0
        }))
    }

    /// The same memory in another layout, from the same first element. It must not reach past it.
    pub(crate) fn view(&self, layout: Layout) -> Self {
        Self(Arc::new(View {
            memory: self.lent(),
            layout,
            pending: None,
            edge_order: EdgeOrder::default(),
            ..*self.0
        }))
    }

    /// This tensor with a note for the one op that will see it.
    pub(crate) fn with_pending(&self, work: Pending) -> Self {
        Self(Arc::new(View {
            memory: self.lent(),
            pending: Some(work),
            edge_order: EdgeOrder::default(),
            ..*self.0
        }))
    }

    pub(crate) fn pending(&self) -> Option<&Pending> {
        self.0.pending.as_ref()
    }

    pub(crate) fn edge_order(&self) -> &EdgeOrder {
        &self.0.edge_order
    }

    /// This tensor as a kernel reads it.
    pub(crate) fn input(&self) -> Input<'_> {
        self.input_as(self.layout())
    }

    /// [`view`](Self::view) and [`input`](Self::input) at once, without allocating.
    #[inline]
    pub(crate) fn input_as<'a>(&'a self, layout: &'a Layout) -> Input<'a> {
        self.storage()
            .input(self.dtype(), layout)
            .skipping(self.0.offset)
    }

    /// This tensor for a kernel to overwrite, if it fills a storage that nothing shares.
    pub(crate) fn output(&mut self) -> Option<Output<'_>> {
        if !self.fills_storage() {
            return None;
        }
        let dtype = self.dtype();
        Some(self.0.unshared_storage()?.output(dtype))
    }
}

/// A contiguous tensor that has memory, but no values yet.
pub(crate) struct Unwritten {
    pub(crate) storage: Storage,
    pub(crate) sizes: Sizes,
    pub(crate) dtype: DType,
}

impl Unwritten {
    pub(crate) fn output(&mut self) -> Output<'_> {
        self.storage.output(self.dtype)
    }

    #[inline(always)]
    pub(crate) fn written(self) -> RawTensor {
        self.written_below(None)
    }

    /// The finished tensor. If it holds indices, they have all been checked against `bound`.
    #[inline(always)]
    pub(crate) fn written_below(self, bound: Option<usize>) -> RawTensor {
        RawTensor(Arc::new(View {
            memory: Memory::Own(self.storage),
            offset: 0,
            layout: Layout::contiguous(self.sizes),
            dtype: self.dtype,
            bound,
            pending: None,
            edge_order: EdgeOrder::default(),
        }))
    }
}
