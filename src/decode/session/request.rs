//! What is kept of a request. This is the allowlist: no other argument outlives its frame.

use super::names::{Label, Names};
use super::outcome::Outcome;
use crate::decode::command::{Args, Command, MOST_OPTIONS, Purpose, Role, SetOption, Vain, Variant};
use crate::decode::fast_paths;
use crate::decode::resp::{Kind, Value};
use crate::time::{MILLISECOND, Nanos};
use hashbrown::HashMap;
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

const MOST_SCRIPTS_REMEMBERED: usize = 1024;
const LONGEST_CLIENT_NAME: usize = 128;

#[derive(Clone, Debug)]
pub struct Request {
    pub command: &'static Command,
    /// When its last captured byte passed.
    pub time: Nanos,
    /// The same, if that was its last byte.
    pub sent: Option<Nanos>,
    pub bytes: u64,
    pub names: Names,
    /// Its keys are unknown, because bytes were lost or passed a limit.
    pub keys_lost: bool,
    pub blocking: bool,
    pub ran_in_exec: bool,
    /// Whatever slots its keys lie in.
    pub fails_in_cluster: bool,
    pub variant: Option<Variant>,
    pub(super) has_scores: bool,
    pub(super) if_nothing: Option<Vain>,
    pub(super) setting: Setting,
}

/// What a request's other arguments ask for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Setting {
    None,
    /// In milliseconds.
    Ttl(u64),
    Pause(u64),
    KeepsTtl,
    WholeCollection,
    /// A module runs it on a thread of its own.
    OnModuleThread,
    Database(Option<u32>),
    /// One confirmation for each, or for each current subscription if it names none.
    Topics(u64),
    RepliesOn,
    RepliesOff,
    SkipNextReply,
    /// A `CLIENT REPLY SKIP` that a blank line used up.
    SkipNoReply,
}

impl Setting {
    /// Whether this request and those after it get one reply each.
    pub fn leaves_one_reply_each(self) -> bool {
        !matches!(self, Setting::Topics(_) | Setting::RepliesOff | Setting::SkipNextReply | Setting::SkipNoReply)
    }
}

/// SHA-1 is slow, and clients send the same few scripts.
#[derive(Default)]
pub struct ScriptHashes(HashMap<u128, String>);

impl ScriptHashes {
    fn of(&mut self, script: &[u8]) -> &[u8] {
        if self.0.len() > MOST_SCRIPTS_REMEMBERED {
            self.0.clear();
        }
        self.0.entry(xxh3_128(script)).or_insert_with(|| sha1_smol::Sha1::from(script).digest().to_string()).as_bytes()
    }
}

/// Otherwise it names a function.
pub fn is_script_hash(name: &[u8]) -> bool {
    name.len() == 40 && name.iter().all(u8::is_ascii_hexdigit)
}

impl Request {
    #[inline(always)]
    pub(super) fn new(command: &'static Command, time: Nanos, sent: Option<Nanos>, bytes: u64) -> Self {
        Request {
            command,
            time,
            sent,
            bytes,
            names: Names::default(),
            keys_lost: false,
            blocking: false,
            ran_in_exec: false,
            fails_in_cluster: false,
            variant: None,
            has_scores: false,
            if_nothing: command.if_nothing,
            setting: Setting::None,
        }
    }

    #[inline]
    pub(super) fn outcome(&self, reply: &Value) -> Outcome {
        match (reply.error(), reply.kind) {
            (Some(code), _) => Outcome::Error(code),
            (_, Kind::Null) if self.command.can_miss => Outcome::Miss,
            (_, Kind::String) if self.command.can_miss => Outcome::Hit,
            // With `GET`, a claim returns what the holder had set.
            (_, Kind::String) if self.is_claim() => Outcome::Vain(Vain::Refused),
            _ => self.if_nothing.filter(|_| reply.is_nothing()).map_or(Outcome::Done, Outcome::Vain),
        }
    }

    #[inline(always)]
    pub(super) fn read(&mut self, args: &Args, scripts: &mut ScriptHashes) {
        let command = self.command;
        // The server runs nothing with the wrong number of arguments, and they may be anything.
        if !command.takes(args.count) {
            return;
        }
        match (command.only_key_writes().filter(|_| fast_paths::are_on()), args.get(1)) {
            (Some(writes), Some(key)) => self.names.push_key(key, writes),
            _ => self.read_keys(args),
        }
        self.blocking = command.blocks(args);
        match command.role {
            Role::Plain | Role::MultiGet | Role::MultiSet => {}
            Role::TtlOptions(first) if args.count <= first.into() && fast_paths::are_on() => {}
            _ => self.read_role(args, scripts).unwrap_or_default(),
        }
    }

    fn read_keys(&mut self, args: &Args) {
        let keys = self.command.visit_keys(args, |index, writes| {
            let name = args.get(index)?;
            match self.command.role {
                Role::MultiGet => self.names.push_sized_key(name, writes, 0),
                Role::MultiSet => self.names.push_sized_key(name, writes, pair_bytes(args, index, self.bytes)),
                _ => self.names.push_key(name, writes),
            }
            Some(())
        });
        if keys.is_none() {
            self.names = Names::default();
            self.keys_lost = true;
        }
    }

    /// Gives each key of an `MGET` its element of the reply.
    pub(super) fn share_out(&mut self, elements: &[Value]) {
        if self.command.role == Role::MultiGet && elements.len() == self.names.key_count() as usize {
            self.names.set_replies(elements);
        }
    }

    /// The time to live that it sets, in milliseconds.
    #[inline]
    pub fn ttl_ms(&self) -> Option<u64> {
        match self.setting {
            Setting::Ttl(millis) => Some(millis),
            _ => None,
        }
    }

    /// Whether it writes a string that then has the time to live that it gives, or none.
    #[inline]
    pub fn stores(&self) -> bool {
        match self.command.purpose {
            Purpose::Store => self.setting != Setting::KeepsTtl,
            Purpose::Claim => self.command.name != "HSETNX",
            _ => false,
        }
    }

    /// For how many milliseconds from now clients are paused.
    #[inline]
    pub fn pause_ms(&self) -> Option<u64> {
        if let Setting::Pause(millis) = self.setting { Some(millis) } else { None }
    }

    #[inline]
    pub fn purpose(&self) -> Purpose {
        self.variant.map_or(self.command.purpose, Variant::purpose)
    }

    /// Whether an option makes it write only what does not exist yet.
    #[inline]
    pub fn is_claim(&self) -> bool {
        self.variant.is_some_and(|variant| variant.purpose() == Purpose::Claim)
    }

    /// The name that tells its purpose.
    #[inline]
    pub fn verb(&self) -> &'static str {
        self.variant.map_or(&self.command.name, Variant::name)
    }

    /// Whether its options leave it to a module's thread. A transaction runs it on the main thread all the same.
    pub fn asks_for_module_thread(&self) -> bool {
        self.setting == Setting::OnModuleThread
    }

    pub fn reads_whole_collection(&self) -> bool {
        self.setting == Setting::WholeCollection
    }

    /// The hash of the script, or the name of the function, that it calls.
    #[inline(always)]
    pub fn script(&self) -> Option<&[u8]> {
        match self.command.role {
            Role::Eval | Role::EvalSha => self.names.labels(Label::Script).next(),
            Role::Function => self.names.labels(Label::Function).next(),
            _ => None,
        }
    }

    /// The same for a request and its retry.
    pub fn identity(&self) -> u64 {
        self.names.keys().fold(self.command.id as u64, |seed, key| xxh3_64_with_seed(key.name, seed))
    }

    fn read_role(&mut self, args: &Args, scripts: &mut ScriptHashes) -> Option<()> {
        self.fails_in_cluster = super::standalone::fails_in_cluster(self.command.role, args);
        let names = &mut self.names;
        let short = |index| args.get(index).map(|name| &name[..name.len().min(LONGEST_CLIENT_NAME)]);
        match self.command.role {
            Role::TtlOptions(_) | Role::TtlOptionsAfterPairs => self.read_ttl_options(args)?,
            Role::Ttl { millis, absolute } => self.set_ttl(args.integer(2)?, millis.into(), absolute)?,
            Role::WholeCollection => self.setting = Setting::WholeCollection,
            Role::IndexRange | Role::ScoreRange => self.read_range(args),
            Role::AddScores => self.variant = adds_to_a_score(args).then_some(Variant::ScoreIncrement),
            Role::VectorSearch if !(3..args.list.len()).any(|at| args.is(at, "NOTHREAD")) => {
                self.setting = Setting::OnModuleThread;
            }
            Role::Pause => self.setting = Setting::Pause(args.integer(2)?.try_into().ok()?),
            Role::Unpause => self.setting = Setting::Pause(0),
            Role::Eval => names.push_label(Label::Script, scripts.of(args.get(1)?)),
            // Anything else in a hash's place may be a script's text.
            Role::EvalSha => {
                let mut hash: [u8; 40] = args.get(1)?.try_into().ok()?;
                hash.make_ascii_lowercase();
                hash.iter().all(u8::is_ascii_hexdigit).then(|| names.push_label(Label::Script, &hash))?;
            }
            Role::Function => {
                let name =
                    short(1).filter(|name| name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_'));
                names.push_label(Label::Function, name?);
            }
            Role::Publish => names.push_label(Label::Channel, args.get(1)?),
            Role::Subscribe(_) => {
                self.setting = Setting::Topics(args.count as u64 - 1);
                (1..args.list.len())
                    .filter_map(|at| args.get(at))
                    .for_each(|name| names.push_label(Label::Channel, name));
            }
            Role::Unsubscribe(_) => self.setting = Setting::Topics(args.count as u64 - 1),
            Role::Select => self.setting = Setting::Database(args.integer(1).and_then(|db| db.try_into().ok())),
            Role::ClientReply if args.is(2, "ON") => self.setting = Setting::RepliesOn,
            Role::ClientReply if args.is(2, "OFF") => self.setting = Setting::RepliesOff,
            Role::ClientReply if args.is(2, "SKIP") => self.setting = Setting::SkipNextReply,
            Role::ClientName => names.push_label(Label::ClientName, short(2)?),
            Role::ClientInfo if args.is(2, "LIB-NAME") => names.push_label(Label::Library, short(3)?),
            Role::ClientInfo if args.is(2, "LIB-VER") => names.push_label(Label::LibraryVersion, short(3)?),
            // By position, because a user or a password could be called `setname`.
            Role::Hello => {
                let at = if args.is(2, "AUTH") { 5 } else { 2 };
                names.push_label(Label::ClientName, short(at + 1).filter(|_| args.is(at, "SETNAME"))?);
            }
            _ => {}
        }
        Some(())
    }

    fn read_range(&mut self, args: &Args) {
        let has = |word| (4..args.list.len()).any(|at| args.is(at, word));
        self.has_scores = has("WITHSCORES");
        if self.command.role == Role::ScoreRange || has("BYLEX") {
            return;
        }
        if has("BYSCORE") {
            self.variant = Some(Variant::RangeByScore);
        } else if args.is(2, "0") && args.is(3, "-1") {
            self.setting = Setting::WholeCollection;
        } else if args.is(2, "0") && args.is(3, "0") || args.is(2, "-1") && args.is(3, "-1") {
            let is_list = self.command.name == "LRANGE";
            self.variant = Some(if is_list { Variant::FirstOfList } else { Variant::FirstOfSortedSet });
        }
    }

    /// An option's operand may be a value, and so is all that follows `FIELDS`. Neither is taken for an option.
    fn read_ttl_options(&mut self, args: &Args) -> Option<()> {
        let first = self.command.role.first_ttl_option(args)?;
        let mut returns_old_value = false;
        let mut at = first;
        while at < args.list.len().min(first + MOST_OPTIONS) {
            match SetOption::at(args, at) {
                SetOption::Ttl { millis, absolute } => {
                    at += 1;
                    args.integer(at).and_then(|amount| self.set_ttl(amount, millis, absolute));
                }
                SetOption::KeepTtl => self.setting = Setting::KeepsTtl,
                SetOption::IfAbsent => {
                    self.if_nothing = Some(Vain::Refused);
                    self.variant = Some(match self.command.name.as_str() {
                        "MSETEX" => Variant::MultiSetIfAbsent,
                        "HSETEX" => Variant::FieldsIfAbsent,
                        _ => Variant::SetIfAbsent,
                    });
                }
                SetOption::IfEqual => {
                    at += 1;
                    self.variant = Some(Variant::CompareAndSet);
                }
                SetOption::IfUnequal => at += 1,
                SetOption::Get => returns_old_value = true,
                SetOption::Fields => break,
                SetOption::Other => {}
            }
            at += 1;
        }
        if returns_old_value {
            self.if_nothing = None;
        }
        Some(())
    }

    fn set_ttl(&mut self, amount: i64, millis: i64, absolute: bool) -> Option<()> {
        let now = if absolute { self.time / MILLISECOND } else { 0 };
        self.setting = Setting::Ttl(amount.checked_mul(millis)?.checked_sub(now)?.try_into().ok()?);
        Some(())
    }
}

/// Whether `INCR` is among the options of a `ZADD`, which end at its first score.
fn adds_to_a_score(args: &Args) -> bool {
    (2..args.list.len()).take_while(|&at| args.is_word(at)).any(|at| args.is(at, "INCR"))
}

/// The bytes of an `MSET` key and its value.
fn pair_bytes(args: &Args, index: usize, request_bytes: u64) -> u32 {
    let end = args.list.get(index + 2).map_or(request_bytes as u32, |next| next.wire_offset);
    end.saturating_sub(args.list[index].wire_offset)
}
