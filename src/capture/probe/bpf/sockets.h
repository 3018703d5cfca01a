// Which process is running, and what its descriptor is connected to.

// The inode of resptap's namespace of process ids, or zero for the first.
const volatile u32 pid_namespace;

#define DEEPEST_NAMESPACE 8

// As resptap sees it.
static u32 visible_pid(void)
{
    if (!pid_namespace)
        return bpf_get_current_pid_tgid() >> 32;
    struct pid *pid = bpf_get_current_task_btf()->group_leader->thread_pid;
    for (u32 level = 1; level <= DEEPEST_NAMESPACE && level <= pid->level; level++) {
        struct upid *number = (void *)pid + bpf_core_field_offset(pid->numbers) + level * bpf_core_type_size(struct upid);
        if (BPF_CORE_READ(number, ns, ns.inum) == pid_namespace)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

// Null unless it is a stream socket.
static struct sock *socket_of(u32 descriptor)
{
    struct fdtable *table = bpf_get_current_task_btf()->files->fdt;
    struct file *file = 0;
    if (descriptor < table->max_fds)
        bpf_probe_read_kernel(&file, sizeof file, BPF_CORE_READ(table, fd) + descriptor);
    if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFSOCK)
        return 0;
    struct socket *socket = BPF_CORE_READ(file, private_data);
    struct sock *sock = BPF_CORE_READ(socket, sk);
    u16 family = BPF_CORE_READ(sock, __sk_common.skc_family);
    bool is_known = family == AF_UNIX || family == AF_INET || family == AF_INET6;
    return is_known && BPF_CORE_READ(sock, sk_type) == SOCK_STREAM ? sock : 0;
}

// The ports that servers listen on, each under its process's id.
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1024);
    __type(key, u64);
    __type(value, u32);
} listening SEC(".maps");

// An accepted socket has its listener's port and backlog in TCP, and shares its listener's path otherwise.
static bool is_accepted(struct sock *sock)
{
    if (BPF_CORE_READ(sock, __sk_common.skc_family) != AF_UNIX) {
        u64 port = (u64)visible_pid() << 16 | BPF_CORE_READ(sock, __sk_common.skc_num);
        return BPF_CORE_READ(sock, sk_max_ack_backlog) > 0 || bpf_map_lookup_elem(&listening, &port);
    }
    struct unix_address *address = BPF_CORE_READ((struct unix_sock *)sock, addr);
    u32 users = 0;
    bpf_core_read(&users, sizeof users, &address->refcnt);
    return users > 1;
}

static void describe_unix(struct sock *sock, struct description *it)
{
    struct unix_sock *server = (void *)sock;
    struct task_struct *client = (void *)bpf_get_current_task();
    if (it->is_accepted) {
        void *link = BPF_CORE_READ(sock, sk_peer_pid, tasks[0].first);
        client = link ? link - bpf_core_field_offset(client->pid_links) : 0;
    } else {
        server = (void *)BPF_CORE_READ(server, peer);
    }
    BPF_CORE_READ_STR_INTO(&it->client, client, group_leader, comm);
    void *address = BPF_CORE_READ(server, addr);
    u32 path = bpf_core_field_offset(((struct unix_address *)0)->name) + sizeof it->family;
    bpf_probe_read_kernel_str(it->path, sizeof it->path, address + path);
}

static void describe(struct sock *sock, struct description *it)
{
    struct sock_common *common = &sock->__sk_common;
    it->pid = visible_pid();
    it->family = BPF_CORE_READ(common, skc_family);
    if (it->family == AF_UNIX)
        return describe_unix(sock, it);
    it->ports[0] = BPF_CORE_READ(common, skc_num);
    it->ports[1] = __builtin_bswap16(BPF_CORE_READ(common, skc_dport));
    if (it->family == AF_INET) {
        bpf_core_read(it->addresses[0], 4, &common->skc_rcv_saddr);
        bpf_core_read(it->addresses[1], 4, &common->skc_daddr);
    } else if (bpf_core_field_exists(common->skc_v6_daddr)) {
        bpf_core_read(it->addresses[0], 16, &common->skc_v6_rcv_saddr);
        bpf_core_read(it->addresses[1], 16, &common->skc_v6_daddr);
    }
}
