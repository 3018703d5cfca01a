//! Hints to the processor and the kernel, for tables that outgrow the cache and events that cross cores.

/// Starts loading a value into the cache.
#[inline]
pub fn prefetch<T>(value: &T) {
    prefetch_at(std::ptr::from_ref(value).cast());
}

/// The same for the two ends of a short text.
#[inline(always)]
pub fn prefetch_bytes(start: *const u8, length: usize) {
    prefetch_at(start.cast());
    prefetch_at(start.wrapping_add(length).wrapping_sub(1).cast());
}

#[inline(always)]
fn prefetch_at(address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that reads and writes nothing, at any address, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Reserves room, in huge pages once a table is large: with small ones, random look-ups mostly wait for the TLB.
#[inline]
pub fn reserve<T>(table: &mut Vec<T>, more: usize) {
    if table.capacity() - table.len() >= more {
        return;
    }
    table.reserve(more);
    #[cfg(target_os = "linux")]
    if let bytes @ 0x20_0000.. = table.capacity() * size_of::<T>() {
        let offset = table.as_ptr().addr() % 4096;
        // SAFETY: the range is the pages that hold the vector, and this advice changes neither content nor rights.
        unsafe {
            libc::madvise(table.as_mut_ptr().wrapping_byte_sub(offset).cast(), offset + bytes, libc::MADV_HUGEPAGE)
        };
    }
}

/// Starts loading all of a value that spans several cache lines. The place need not hold one yet.
#[inline(always)]
pub fn prefetch_all<T>(place: *const T) {
    (0..size_of::<T>()).step_by(64).for_each(|offset| prefetch_at(place.wrapping_byte_add(offset).cast()));
}

/// The same for a place that is about to be written, so that another core gives up its copy in time.
#[inline(always)]
pub fn prefetch_for_writing<T>(place: *const T) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of::<T>()).step_by(64) {
        // SAFETY: it is a hint like any prefetch. The x86-64 processors that lack it do nothing.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) place.addr() + offset, options(nostack, nomem, preserves_flags))
        };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = place;
}
