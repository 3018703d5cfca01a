// What the probes tell resptap. `record.rs` reads it.

enum kind { WAS_READ, WAS_WRITTEN, OPENED, FILLED, EMPTIED, PEER_LEFT, CLOSED, ARRIVED };

struct head {
    u64 stream;
    u64 time;
    // The bytes that were read and written before. So a record that found no room shows as a gap of known length.
    u64 passed[2];
    // When bytes first and last came in since the read before, or zero.
    u64 arrived[2];
    u32 length;
    u16 kind;
    u16 is_main_thread;
};

// The content of OPENED.
struct description {
    u32 pid;
    u16 family;
    u8 is_accepted, is_from_start, is_tls, padding;
    // Here, and at the other end.
    u16 ports[2];
    u8 addresses[2][16];
    char client[16];
    char path[108];
};

// Shared memory.
struct control {
    // Zero while nothing is watched. What was learned in another is void.
    u64 epoch;
    u64 lost_records;
    u64 streams;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct control);
} control SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096);
} ring SEC(".maps");

#define CHUNK 32768
// The rest of a larger buffer is a gap.
#define MOST_CHUNKS 256

static struct control *shared(void)
{
    return bpf_map_lookup_elem(&control, &(u32){0});
}

// Its room must be a constant.
static __always_inline struct head *reserve(const struct head *head, u32 length, u32 room)
{
    struct head *record = bpf_ringbuf_reserve(&ring, sizeof *record + room, 0);
    if (!record) {
        struct control *it = shared();
        if (it)
            __sync_fetch_and_add(&it->lost_records, 1);
        return 0;
    }
    *record = *head;
    record->length = length;
    return record;
}

// resptap polls, because waking it would cost the server more than all the rest.
static __always_inline void submit(struct head *record)
{
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

static __always_inline void copy_into(const struct head *head, u64 bytes, u64 length, u32 room)
{
    struct head *record = reserve(head, length, room);
    if (record && bpf_probe_read_user(record + 1, length, (void *)bytes))
        bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
    else if (record)
        submit(record);
}

// This and the next are not static, so that the verifier walks each once, and not once for each turn of a loop.
__noinline int copy_chunk(const struct head *head, u64 bytes, u64 length)
{
    if (!head)
        return 0;
    if (length <= 128)
        copy_into(head, bytes, length, 128);
    else if (length <= 1024)
        copy_into(head, bytes, length, 1024);
    else if (length <= 4096)
        copy_into(head, bytes, length, 4096);
    else if (length <= 16384)
        copy_into(head, bytes, length, 16384);
    else if (length <= CHUNK)
        copy_into(head, bytes, length, CHUNK);
    return 0;
}

__noinline int copy(struct head *head, u64 bytes, u64 length)
{
    if (!head)
        return 0;
    u64 *passed = head->kind == WAS_WRITTEN ? &head->passed[1] : &head->passed[0];
    u64 start = *passed;
    for (u64 done = 0; done < MOST_CHUNKS * CHUNK && done < length; done += CHUNK) {
        *passed = start + done;
        copy_chunk(head, bytes + done, length - done < CHUNK ? length - done : CHUNK);
    }
    *passed = start + length;
    return 0;
}
