//! Hints to the processor and the kernel, for tables that outgrow the cache and events that cross cores.

/// Starts loading a value into the cache, which may lie across two lines.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    prefetch_bytes(std::ptr::from_ref(value).cast(), size_of::<T>());
}

/// The same for a short text.
#[inline(always)]
pub fn prefetch_bytes(start: *const u8, length: usize) {
    prefetch_at(start.cast());
    if length > 8 {
        prefetch_at(start.wrapping_add(length - 1).cast());
    }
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
#[inline(always)]
pub fn reserve<T>(table: &mut Vec<T>, more: usize) {
    if table.capacity() - table.len() < more {
        grow(table, more);
    }
}

#[cold]
fn grow<T>(table: &mut Vec<T>, more: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let bytes = size_of::<T>() * (table.len() + more).max(2 * table.capacity());
    if bytes < HUGE_PAGE / 2 {
        return table.reserve(more);
    }
    // Linux aligns a mapping of whole huge pages, and then can move them whole. The allocator adds a few bytes.
    let capacity = ((bytes + 256).next_multiple_of(HUGE_PAGE) - 128) / size_of::<T>();
    // Small pages would stay small, so the first rows are copied after the advice.
    let mut rows = if table.capacity() * size_of::<T>() < HUGE_PAGE / 2 { std::mem::take(table) } else { Vec::new() };
    table.reserve_exact(capacity - table.len());
    #[cfg(target_os = "linux")]
    {
        let offset = table.as_ptr().addr() % 4096;
        let bytes = offset + table.capacity() * size_of::<T>();
        // SAFETY: the range is the pages that hold the vector, and this advice changes neither content nor rights.
        unsafe { libc::madvise(table.as_mut_ptr().wrapping_byte_sub(offset).cast(), bytes, libc::MADV_HUGEPAGE) };
    }
    table.append(&mut rows);
}

/// Builds a value in its place. `push` builds it on the stack, and a copy of what was just written in pieces stalls.
#[inline(always)]
pub fn push_with<T>(list: &mut Vec<T>, build: impl FnOnce() -> T) {
    list.reserve(1);
    let length = list.len();
    list.spare_capacity_mut()[0].write(build());
    // SAFETY: the place after the last value has just been filled.
    unsafe { list.set_len(length + 1) };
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
