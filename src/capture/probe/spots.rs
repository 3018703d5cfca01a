//! Where in a function a probe costs least.
//!
//! The kernel acts out a jump, a call or a push that a probe has replaced. Any other instruction is run in single-step
//! mode, which in a virtual machine takes longer than all the rest of a probe. So the arguments are read at the first
//! such instruction, and the result at the check of the stack that precedes the return.

use iced_x86::{Decoder, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, ReadCache, ReadRef};
use std::fs::File;

const ARGUMENTS: [Register; 3] = [Register::RDI, Register::RSI, Register::RCX];
const LONGEST: u64 = 4096;

pub struct Function {
    /// In its file.
    pub offset: u64,
    /// From there, to where its arguments and its result can be read. Without them it takes a return probe.
    pub spots: Option<[u64; 2]>,
}

/// Each name's function, if the file defines it.
pub fn find<const N: usize>(file: File, names: [&str; N]) -> [Option<Function>; N] {
    let cache = ReadCache::new(file);
    let elf = ElfFile64::<Endianness, _>::parse(&cache).ok();
    names.map(|name| {
        let elf = elf.as_ref()?;
        let mut symbols = elf.dynamic_symbols().chain(elf.symbols());
        let symbol = symbols.find(|it| it.is_definition() && it.name() == Ok(name))?;
        let section = elf.section_by_index(symbol.section_index()?).ok()?;
        let offset = symbol.address().checked_sub(section.address())? + section.file_range()?.0;
        let code = (symbol.size() <= LONGEST).then(|| cache.read_bytes_at(offset, symbol.size()).ok());
        Some(Function { offset, spots: code.flatten().and_then(spots) })
    })
}

fn spots(code: &[u8]) -> Option<[u64; 2]> {
    let all: Vec<_> = Decoder::new(64, code, 0).into_iter().collect();
    let stays_inside = |it: &Instruction| match it.flow_control() {
        FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch => {
            all.iter().any(|target| target.ip() == it.near_branch_target())
        }
        flow => matches!(flow, FlowControl::Next | FlowControl::Call | FlowControl::IndirectCall | FlowControl::Return),
    };
    let returns: Vec<_> = (0..all.len()).filter(|&at| all[at].flow_control() == FlowControl::Return).collect();
    let (&[only_return], true) = (&returns[..], all.iter().all(stays_inside)) else { return None };
    let is_target = |it: &Instruction| {
        all.iter().any(|other| {
            other.is_jcc_short_or_near() | other.is_jmp_short_or_near() && other.near_branch_target() == it.ip()
        })
    };
    let keeps =
        |it: &Instruction, registers: &[Register]| it.flow_control() == FlowControl::Next && !writes(it, registers);

    let is_cheap =
        |it: &Instruction| it.is_jcc_short_or_near() || it.mnemonic() == Mnemonic::Push && it.op0_register().is_gpr64();
    let entry = all.iter().find(|it| is_target(it) || is_cheap(it) || !keeps(it, &ARGUMENTS))?;
    let check = (0..only_return).rfind(|&at| is_target(&all[at + 1]) || !keeps(&all[at], &[Register::RAX]))?;
    // A call that ends the function never returns.
    let abort = all.last().filter(|last| last.mnemonic() == Mnemonic::Call)?;
    let exit = &all[check];
    let is_last_way_out =
        exit.is_jcc_short_or_near() && exit.near_branch_target() == abort.ip() && !is_target(&all[check + 1]);
    (is_cheap(entry) && !is_target(entry) && is_last_way_out && entry.ip() < exit.ip()).then(|| [entry.ip(), exit.ip()])
}

fn writes(instruction: &Instruction, registers: &[Register]) -> bool {
    let mut factory = InstructionInfoFactory::new();
    let mut used = factory.info(instruction).used_registers().iter();
    used.any(|it| {
        registers.contains(&it.register().full_register())
            && !matches!(it.access(), OpAccess::Read | OpAccess::CondRead)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const OPEN: &str = "4883ec18"; // sub rsp, 24
    const TEST: &str = "85d2"; // test edx, edx
    const CALL: &str = "e800010000";
    const CLOSE: &str = "4883c418"; // add rsp, 24
    const RETURN: &str = "c3";

    /// With an early way round the call, and a check of the stack that skips `ending`.
    fn spots_of(opening: &str, jump: &str, ending: &str) -> Option<[u64; 2]> {
        let check = format!("75{:02x}", ending.len() / 2);
        spots(&hex::decode([opening, jump, CALL, TEST, &check, ending, CALL].concat()).unwrap())
    }

    #[test]
    fn spots_are_taken_only_where_every_call_passes_them_with_its_registers_whole() {
        let (opening, ending) = ([OPEN, TEST].concat(), [CLOSE, RETURN].concat());
        assert_eq!(spots_of(&opening, "7805", &ending), Some([6, 15]));
        // endbr64, push rbp
        assert_eq!(spots_of("f30f1efa55", "7805", &ending), Some([4, 14]));
        // xor esi, esi loses the buffer, and xor eax, eax sets the result.
        assert_eq!(spots_of(&["31f6", &opening].concat(), "7805", &ending), None);
        assert_eq!(spots_of(&opening, "7805", &["31c0", &ending].concat()), None);
        // A jump past the check, and one out of the function.
        assert_eq!(spots_of(&opening, "7809", &ending), None);
        assert_eq!(spots_of(&opening, "787f", &ending), None);
        assert_eq!(spots_of(&opening, "7805", &[CLOSE, RETURN, RETURN].concat()), None);
    }
}
