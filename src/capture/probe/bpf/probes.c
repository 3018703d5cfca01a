// Copies what watched processes read and write: at the end of each system call, or of OpenSSL's calls around it.
// After a change to this folder, run `build.sh`.

#include "kernel.h"
#include "ring.h"
#include "sockets.h"
#include "streams.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
char source_hash[] SEC(".comment.source") = SOURCE_HASH;

#define MOST_VECTORS 1024

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1024);
    __type(key, u32);
    __type(value, u32);
} roles SEC(".maps");

// A thread's latest call of OpenSSL.
struct call {
    u64 epoch;
    u64 ssl;
    u64 bytes;
    // Where an `_ex` call puts its count.
    u64 count;
    // The socket that it has used, plus one.
    u32 descriptor;
    bool is_running, is_write;
    // It has left its output to the caller, whose next write then shows the socket.
    bool seeks_socket;
};

struct session { u64 ssl, process; };
struct binding { u64 stream, descriptor; };

TABLE(calls, u64, struct call, 8192);
// OpenSSL's structures change, so a session's socket is known only by the system calls that it makes.
TABLE(bindings, struct session, struct binding, MOST_CONNECTIONS);

// The latest watched processes, by the kernel's own id, each with its role in the lower half.
u64 recent[64];

static __always_inline bool find_caller(struct caller *caller)
{
    struct control *it = shared();
    if (!it || !it->epoch)
        return false;
    u64 thread = bpf_get_current_pid_tgid();
    u64 *place = &recent[(thread >> 32) % 64];
    u64 known = *(volatile u64 *)place;
    if (known >> 32 != thread >> 32) {
        u32 *role = bpf_map_lookup_elem(&roles, &(u32){visible_pid()});
        if (!role)
            return false;
        *place = known = thread >> 32 << 32 | *role;
    }
    *caller = (struct caller){it->epoch, thread, known};
    return true;
}

static struct call *find_call(const struct caller *caller)
{
    struct call *call = caller->role & HAS_OPENSSL ? bpf_map_lookup_elem(&calls, &caller->thread) : 0;
    return call && call->epoch == caller->epoch ? call : 0;
}

static void bind(const struct caller *caller, u64 ssl, u32 descriptor, struct connection *it)
{
    turn_to_tls(it);
    it->is_bound = true;
    struct binding binding = {it->stream, descriptor};
    bpf_map_update_elem(&bindings, &(struct session){ssl, caller->thread >> 32}, &binding, BPF_ANY);
}

static struct connection *connection_of(const struct caller *caller, const struct call *call)
{
    if (call->descriptor)
        return find_connection(caller, call->descriptor - 1);
    struct binding *binding = bpf_map_lookup_elem(&bindings, &(struct session){call->ssl, caller->thread >> 32});
    struct connection *it = binding ? find_connection(caller, binding->descriptor) : 0;
    return it && it->stream == binding->stream ? it : 0;
}

// Says whether a system call carried ciphertext, which OpenSSL's calls give in the clear.
static __noinline bool is_encrypted(const struct caller *caller, struct connection *it, u32 descriptor, bool is_write, u64 bytes)
{
    if (!it->is_tls && it->passed[0] && it->passed[1])
        return false;
    struct call *call = find_call(caller);
    if (call && call->is_running) {
        call->descriptor = descriptor + 1;
        if (!it->is_bound)
            bind(caller, call->ssl, descriptor, it);
        return true;
    }
    if (call && call->seeks_socket && is_write && !it->is_bound && starts_tls_record(bytes, !call->is_write)) {
        call->seeks_socket = false;
        // The plaintext of this write has passed unseen.
        it->opened = call->is_write ? 0 : it->opened;
        bind(caller, call->ssl, descriptor, it);
    }
    if (caller->role & HAS_OPENSSL && !it->is_tls && !it->passed[0] && !it->passed[1] && starts_tls_record(bytes, false))
        turn_to_tls(it);
    // The bytes of a handshake are no request's.
    if (it->is_tls && !is_write)
        take_arrivals(it, &(struct head){}, false);
    return it->is_tls;
}

// Says whether the vectors had room for more.
__noinline int copy_vectors(struct head *head, u64 vectors, u64 count, u64 length)
{
    if (!head)
        return 0;
    u64 end = head->passed[0] + head->passed[1] + length;
    for (u32 index = 0; index < MOST_VECTORS && index < count; index++) {
        struct vector vector = {};
        bpf_probe_read_user(&vector, sizeof vector, (struct vector *)vectors + index);
        u64 left = end - head->passed[0] - head->passed[1];
        if (vector.length > left) {
            copy(head, vector.start, left);
            return 1;
        }
        copy(head, vector.start, vector.length);
    }
    return 0;
}

static __noinline void transfer(const struct caller *caller, const struct registers *args, long result)
{
    u64 number = args->orig_ax;
    struct connection *it = find_connection(caller, args->di);
    it = it || result <= 0 ? it : add_connection(caller, args->di, 0);
    u64 flags = number == RECVFROM ? args->r10 : number == RECVMSG ? args->dx : 0;
    if (!it || it->is_ignored || flags & MSG_PEEK)
        return;
    bool is_write = number == WRITE || number == WRITEV || number == SENDTO || number == SENDMSG;
    if (result <= 0) {
        if (result == -EAGAIN && is_write)
            note_room(it, true);
        else if (result != -EAGAIN && result != -EINTR && result > -ERESTARTSYS && (result || !is_write))
            tell(it, PEER_LEFT);
        return;
    }

    struct message message = {.vectors = args->si, .count = args->dx};
    struct vector first = {args->si, args->dx};
    if (number == SENDMSG || number == RECVMSG)
        bpf_probe_read_user(&message, sizeof message, (void *)args->si);
    bool has_vectors = number == READV || number == WRITEV || number == SENDMSG || number == RECVMSG;
    if (has_vectors)
        bpf_probe_read_user(&first, sizeof first, (void *)message.vectors);
    if (is_write)
        note_room(it, false);
    struct head head;
    if (is_encrypted(caller, it, args->di, is_write, first.start) || !pass(it, &head, is_write, first.start, result))
        return;
    bool is_short = result < first.length;
    if (!is_write)
        take_arrivals(it, &head, is_short);
    if (has_vectors)
        is_short = copy_vectors(&head, message.vectors, message.count, result);
    else
        copy(&head, first.start, result);
    if (is_write && is_short)
        note_room(it, true);
}

static void forget(const struct caller *caller, u32 descriptor)
{
    struct connection *it = find_connection(caller, descriptor);
    if (!it)
        return;
    tell(it, CLOSED);
    bpf_map_delete_elem(&arrivals, &it->sock);
    bpf_map_delete_elem(&connections, &(u64){key_of(caller, descriptor)});
}

SEC("tp_btf/sys_exit")
int system_call(u64 *context)
{
    const struct registers *saved = (void *)context[0];
    long result = context[1];
    u64 number = saved->orig_ax;
    bool is_of_sockets = number <= WRITE || number == CLOSE || number == READV || number == WRITEV ||
                         (number >= CONNECT && number <= RECVMSG) || number == ACCEPT4;
    struct caller caller;
    if (!is_of_sockets || !find_caller(&caller))
        return 0;
    if (number == CLOSE) {
        forget(&caller, saved->di);
    } else if (number == ACCEPT || number == ACCEPT4) {
        if (result >= 0)
            add_connection(&caller, result, bpf_ktime_get_ns());
    } else if (number == CONNECT) {
        if (result == 0 || result == -EINPROGRESS)
            add_connection(&caller, saved->di, bpf_ktime_get_ns());
    } else {
        transfer(&caller, saved, result);
    }
    return 0;
}

SEC("tp_btf/sk_data_ready")
int arrival(u64 *context)
{
    struct sock *sock = (void *)context[0];
    struct control *it = shared();
    if (!it || !it->epoch)
        return 0;
    u64 key = context[0];
    struct arrivals *times = bpf_map_lookup_elem(&arrivals, &key);
    if (times) {
        times->last = bpf_ktime_get_ns();
        struct head head = {.stream = times->stream, .time = times->last, .kind = ARRIVED};
        struct head *record = times->stream && !times->first ? reserve(&head, 0, 0) : 0;
        if (record)
            submit(record);
        times->first = times->first ?: times->last;
    } else if (!sock->sk_socket) {
        // Nobody has accepted it yet, and a stalled server is slow to.
        bpf_map_update_elem(&arrivals, &key, &(struct arrivals){0, bpf_ktime_get_ns()}, BPF_NOEXIST);
    }
    return 0;
}

// Its id may be given to another.
SEC("tp_btf/sched_process_exit")
int process_exit(u64 *context)
{
    u64 thread = bpf_get_current_pid_tgid();
    if (thread >> 32 == (u32)thread && bpf_map_delete_elem(&roles, &(u32){visible_pid()}) == 0)
        recent[(thread >> 32) % 64] = 0;
    return 0;
}

static int enter(struct call call)
{
    struct caller caller;
    if (!find_caller(&caller))
        return 0;
    call.epoch = caller.epoch;
    struct call *known = bpf_map_lookup_elem(&calls, &caller.thread);
    if (known)
        *known = call;
    else
        bpf_map_update_elem(&calls, &caller.thread, &call, BPF_ANY);
    return 0;
}

#define ENTRY(name, ...)                                                                           \
    SEC("uprobe") int name(struct registers *args)                                                 \
    {                                                                                              \
        return enter((struct call){.ssl = args->di, __VA_ARGS__});                                 \
    }

ENTRY(SSL_read, .is_running = true, .bytes = args->si)
ENTRY(SSL_write, .is_running = true, .bytes = args->si, .is_write = true)
ENTRY(SSL_read_ex, .is_running = true, .bytes = args->si, .count = args->cx)
ENTRY(SSL_write_ex, .is_running = true, .bytes = args->si, .count = args->cx, .is_write = true)
ENTRY(SSL_do_handshake, .seeks_socket = true)

static int leave(int result)
{
    struct caller caller;
    struct call *call = find_caller(&caller) ? find_call(&caller) : 0;
    if (!call || !call->is_running)
        return 0;
    call->is_running = false;
    long length = result;
    if (call->count && length > 0)
        bpf_probe_read_user(&length, sizeof length, (void *)call->count);
    struct connection *it = connection_of(&caller, call);
    // Node starts its handshake with a read that finds nothing.
    call->seeks_socket = !it && call->is_write == (length > 0);
    if (!it || it->is_ignored)
        return 0;
    struct head head;
    bool is_wanted = length > 0 && pass(it, &head, call->is_write, call->bytes, length);
    if (!call->is_write)
        take_arrivals(it, &head, false);
    if (is_wanted)
        copy(&head, call->bytes, length);
    return 0;
}

SEC("uprobe")
int ssl_exit(struct registers *registers)
{
    return leave(registers->ax);
}

SEC("uretprobe")
int ssl_return(struct registers *registers)
{
    return leave(registers->ax);
}
