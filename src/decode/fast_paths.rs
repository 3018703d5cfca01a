//! A fast path takes a common case early, and must give what the general code would. Tests turn them off to compare.

#[cfg(test)]
thread_local!(pub static ARE_ON: std::cell::Cell<bool> = const { std::cell::Cell::new(true) });

#[cfg(test)]
pub fn are_on() -> bool {
    ARE_ON.get()
}

#[cfg(not(test))]
#[inline(always)]
pub fn are_on() -> bool {
    true
}
