// The connections of the watched processes, and which of their bytes resptap gets.

#define MOST_CONNECTIONS 65536

#define TABLE(name, Key, Value, rows)        \
    struct {                                 \
        __uint(type, BPF_MAP_TYPE_LRU_HASH); \
        __uint(max_entries, rows);           \
        __type(key, Key);                    \
        __type(value, Value);                \
    } name SEC(".maps")

enum role { IS_WATCHED = 1, IS_SERVER = 2, HAS_OPENSSL = 4 };

struct connection {
    u64 stream;
    u64 epoch;
    struct sock *sock;
    u64 passed[2];
    u64 opened;
    bool is_ignored, is_accepted, is_tls, is_bound, is_told, is_full;
    // Nothing has shown yet that it carries RESP.
    bool is_in_doubt;
};

struct arrivals {
    u64 first, last;
    // A client's, to which it is told at once: the client may be slow to read, and its server is not to blame for that.
    u64 stream;
};

// By process and descriptor.
TABLE(connections, u64, struct connection, MOST_CONNECTIONS);
// By socket.
TABLE(arrivals, u64, struct arrivals, MOST_CONNECTIONS);

// A watched process, while it runs a probe.
struct caller {
    u64 epoch;
    u64 thread;
    u32 role;
};

static u64 key_of(const struct caller *caller, u32 descriptor)
{
    return caller->thread >> 32 << 32 | descriptor;
}

static u64 new_stream(void)
{
    struct control *it = shared();
    return it ? __sync_fetch_and_add(&it->streams, 1) + 1 : 0;
}

// `opened` is zero for one that is older than the probes.
static struct connection *add_connection(const struct caller *caller, u32 descriptor, u64 opened)
{
    struct connection it = {.stream = new_stream(), .epoch = caller->epoch, .opened = opened};
    it.sock = socket_of(descriptor);
    it.is_accepted = it.sock && is_accepted(it.sock);
    // What a server opens is another's to count.
    it.is_ignored = !it.sock || (caller->role & IS_SERVER && !it.is_accepted);
    it.is_in_doubt = !(caller->role & IS_SERVER);
    if (!it.is_ignored) {
        struct arrivals *early = opened && it.is_accepted ? bpf_map_lookup_elem(&arrivals, &it.sock) : 0;
        struct arrivals known = {0, early ? early->last : 0};
        bpf_map_update_elem(&arrivals, &it.sock, &known, BPF_ANY);
    }
    u64 key = key_of(caller, descriptor);
    bpf_map_update_elem(&connections, &key, &it, BPF_ANY);
    return bpf_map_lookup_elem(&connections, &key);
}

static struct connection *find_connection(const struct caller *caller, u32 descriptor)
{
    struct connection *it = bpf_map_lookup_elem(&connections, &(u64){key_of(caller, descriptor)});
    return it && it->epoch == caller->epoch ? it : 0;
}

static __always_inline void fill_head(struct head *head, const struct connection *it, enum kind kind)
{
    u64 thread = bpf_get_current_pid_tgid();
    *head = (struct head){
        .stream = it->stream,
        .time = bpf_ktime_get_ns(),
        .passed = {it->passed[0], it->passed[1]},
        .kind = kind,
        .is_main_thread = thread >> 32 == (u32)thread,
    };
}

static __noinline void tell(const struct connection *it, enum kind kind)
{
    struct head head;
    fill_head(&head, it, kind);
    struct head *record = it->is_told ? reserve(&head, 0, 0) : 0;
    if (record)
        submit(record);
}

static __noinline void introduce(struct connection *it)
{
    struct head head;
    fill_head(&head, it, OPENED);
    bool is_from_start = it->opened && !it->passed[0] && !it->passed[1];
    head.time = is_from_start ? it->opened : head.time;
    struct head *record = reserve(&head, sizeof(struct description), sizeof(struct description));
    if (!record)
        return;
    struct description *description = (void *)(record + 1);
    *description = (struct description){.is_accepted = it->is_accepted, .is_from_start = is_from_start, .is_tls = it->is_tls};
    describe(it->sock, description);
    submit(record);
    it->is_told = true;
    struct arrivals *times = it->is_accepted ? 0 : bpf_map_lookup_elem(&arrivals, &it->sock);
    if (times) {
        times->stream = it->stream;
        if (times->first)
            tell(it, ARRIVED);
    }
}

static bool is_between(u8 byte, u8 low, u8 high)
{
    return byte >= low && byte <= high;
}

static bool starts_tls_record(u64 bytes, bool is_of_handshake)
{
    u8 start[3] = {};
    bpf_probe_read_user(start, sizeof start, (void *)bytes);
    bool is_of_kind = is_of_handshake ? start[0] == 22 : is_between(start[0], 20, 23);
    return is_of_kind && start[1] == 3 && start[2] <= 4;
}

// The length of a line such as `*3` with its end, or zero.
static __always_inline u32 count_line(u64 bytes, u8 kind)
{
    u8 line[12] = {};
    bpf_probe_read_user(line, sizeof line, (void *)bytes);
    u32 length = 0;
#pragma unroll
    for (u32 at = 2; at < 11; at++) {
        if (!is_between(line[at - 1], at == 2 ? '1' : '0', '9'))
            break;
        if (line[at] == '\r' && line[at + 1] == '\n')
            length = at + 2;
    }
    return line[0] == kind ? length : 0;
}

static bool starts_http_request(u64 bytes)
{
    u8 start[9] = {};
    bpf_probe_read_user(start, sizeof start, (void *)bytes);
#pragma unroll
    for (u32 at = 0; at < 7 && is_between(start[at], 'A', 'Z'); at++)
        if (at >= 2 && start[at + 1] == ' ' && start[at + 2] == '/')
            return true;
    return false;
}

static bool is_ping(u64 bytes)
{
    u8 start[5] = {};
    bpf_probe_read_user(start, sizeof start, (void *)bytes);
    bool is_word = (start[0] | 32) == 'p' && (start[1] | 32) == 'i' && (start[2] | 32) == 'n' && (start[3] | 32) == 'g';
    return is_word && (start[4] == '\r' || start[4] == '\n');
}

// A client's other connections stay in the kernel. An older one is joined anywhere, so a value proves nothing about it.
static __noinline void judge(struct connection *it, bool is_write, u64 bytes)
{
    u8 first = 0;
    bpf_probe_read_user(&first, 1, (void *)bytes);
    u32 head = count_line(bytes, '*') ?: count_line(bytes, '>');
    bool is_http = is_write && starts_http_request(bytes);
    if (!it->opened) {
        it->is_in_doubt = !head || !count_line(bytes + head, '$');
        it->is_ignored = is_http;
    } else if (is_write) {
        it->is_in_doubt = !head && !is_ping(bytes);
        // Other protocols have lines of text too, so an inline command waits for its reply.
        it->is_ignored = it->is_in_doubt && (is_http || !is_between(first | 32, 'a', 'z'));
    } else {
        bool is_reply = head || first == '+' || first == '-' || first == ':' || first == '$' || first == '%';
        it->is_in_doubt = it->is_ignored = !is_reply || !it->passed[1];
    }
}

// Counts bytes that begin at `bytes`, and says whether to copy them under this head.
static __always_inline bool pass(struct connection *it, struct head *head, bool is_write, u64 bytes, u64 length)
{
    if (it->is_in_doubt)
        judge(it, is_write, bytes);
    if (!it->is_in_doubt && !it->is_told)
        introduce(it);
    fill_head(head, it, is_write ? WAS_WRITTEN : WAS_READ);
    if (is_write)
        it->passed[1] += length;
    else
        it->passed[0] += length;
    return it->is_told;
}

// If the read has left nothing, what comes next has its own time or none.
static __always_inline void take_arrivals(const struct connection *it, struct head *head, bool is_drained)
{
    struct arrivals *times = bpf_map_lookup_elem(&arrivals, &it->sock);
    if (times) {
        head->arrived[0] = times->first;
        head->arrived[1] = times->last;
        *times = (struct arrivals){0, is_drained ? 0 : times->last, times->stream};
    } else {
        struct arrivals none = {.stream = it->is_accepted ? 0 : it->stream};
        bpf_map_update_elem(&arrivals, &it->sock, &none, BPF_NOEXIST);
    }
}

static void note_room(struct connection *it, bool is_full)
{
    if (it->is_full != is_full)
        tell(it, is_full ? FILLED : EMPTIED);
    it->is_full = is_full;
}

// The bytes so far, if any, were ciphertext.
static void turn_to_tls(struct connection *it)
{
    if (it->is_tls)
        return;
    tell(it, CLOSED);
    it->stream = new_stream();
    it->passed[0] = it->passed[1] = 0;
    it->is_told = false;
    it->is_tls = true;
}
