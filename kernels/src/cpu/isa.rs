//! Picks the widest vector instructions that the processor has, at run time.

/// [`Isa::has_fma`] for [`Level::Baseline`].
pub(crate) const BASELINE_HAS_FMA: bool =
    cfg!(any(target_arch = "aarch64", target_feature = "fma"));

/// Compiles a function for `Level::Avx2`, on targets that have that level.
macro_rules! for_avx2 {
    ($function:item) => {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma,f16c")]
        $function
    };
}

/// Compiles a function for `Level::Avx512`, on targets that have that level.
macro_rules! for_avx512 {
    ($function:item) => {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl")]
        $function
    };
}

pub(crate) use {for_avx2, for_avx512};

/// A set of vector instructions that this processor is known to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(Level);

/// The sets that kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Whatever the target always has. On 64-bit Arm that is NEON.
    Baseline,
    /// AVX2, FMA and F16C.
    #[cfg(target_arch = "x86_64")]
    Avx2,
    /// AVX-512 F, BW, DQ and VL, beside those.
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Isa {
    /// The widest set that this processor has.
    #[inline]
    pub fn best() -> Self {
        static BEST: std::sync::OnceLock<Isa> = std::sync::OnceLock::new();
        *BEST.get_or_init(|| Self::available().pop().unwrap_or(Self(Level::Baseline)))
    }

    /// Every set that this processor has, narrowest first.
    pub fn available() -> Vec<Self> {
        #[cfg_attr(not(target_arch = "x86_64"), expect(unused_mut))]
        let mut sets = vec![Self(Level::Baseline)];
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("f16c") {
                sets.push(Self(Level::Avx2));
                if has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl") {
                    sets.push(Self(Level::Avx512));
                }
            }
        }
        sets
    }

    /// Which set this is.
    #[inline]
    pub fn level(self) -> Level {
        self.0
    }

    /// The size of a vector register.
    #[inline(always)]
    pub(crate) fn vector_bytes(self) -> usize {
        match self.0 {
            Level::Baseline => 16,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => 32,
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => 64,
        }
    }

    /// Whether a multiply-add is one instruction. Where it is not, `mul_add` is a slow call.
    #[inline(always)]
    pub(crate) fn has_fma(self) -> bool {
        BASELINE_HAS_FMA || self.0 != Level::Baseline
    }

    /// Runs `work`, compiled for this set. Mark the closure, and whatever its loops call,
    /// `#[inline(always)]`: code that stays out of line is compiled for the baseline.
    ///
    /// `work` is given this set as a constant, so that questions about it cost nothing.
    #[inline(always)]
    pub(crate) fn run<R>(self, work: impl FnOnce(Self) -> R) -> R {
        #[inline(never)]
        fn baseline<R>(work: impl FnOnce(Isa) -> R) -> R {
            work(Isa(Level::Baseline))
        }
        for_avx2! {
            fn avx2<R>(work: impl FnOnce(Isa) -> R) -> R {
                work(Isa(Level::Avx2))
            }
        }
        for_avx512! {
            fn avx512<R>(work: impl FnOnce(Isa) -> R) -> R {
                work(Isa(Level::Avx512))
            }
        }
        match self.0 {
            Level::Baseline => baseline(work),
            // SAFETY: an `Isa` exists only for a set that the processor has.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { avx2(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { avx512(work) },
        }
    }
}
