// The fields of the kernel's types that the probes read. The loader finds their places in the running kernel's BTF.

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;

// System calls of x86-64.
enum {
    READ = 0, WRITE = 1, CLOSE = 3, READV = 19, WRITEV = 20, CONNECT = 42, ACCEPT = 43,
    SENDTO = 44, RECVFROM = 45, SENDMSG = 46, RECVMSG = 47, ACCEPT4 = 288,
};
enum { EINTR = 4, EAGAIN = 11, EINPROGRESS = 115, ERESTARTSYS = 512 };
enum { AF_UNIX = 1, AF_INET = 2, AF_INET6 = 10, SOCK_STREAM = 1, MSG_PEEK = 2, S_IFMT = 0170000, S_IFSOCK = 0140000 };

// These three are part of the interface to programs, and never change.
struct registers { u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax; };
struct vector { u64 start, length; };
struct message { u64 name, name_length, vectors, count; };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct hlist_node { struct hlist_node *next; };
struct hlist_head { struct hlist_node *first; };
struct ns_common { unsigned int inum; };
struct pid_namespace { struct ns_common ns; };
struct upid { int nr; struct pid_namespace *ns; };
struct pid { unsigned int level; struct hlist_head tasks[4]; struct upid numbers[1]; };
struct inode { unsigned short i_mode; };
struct file { struct inode *f_inode; void *private_data; };
struct fdtable { unsigned int max_fds; struct file **fd; };
struct files_struct { struct fdtable *fdt; };

struct task_struct {
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct hlist_node pid_links[4];
    struct files_struct *files;
    char comm[16];
};

struct in6_addr { u8 bytes[16]; };

struct sock_common {
    unsigned short skc_family;
    u16 skc_num, skc_dport;
    u32 skc_rcv_saddr, skc_daddr;
    struct in6_addr skc_v6_rcv_saddr, skc_v6_daddr;
};

struct sock {
    struct sock_common __sk_common;
    u16 sk_type;
    u32 sk_max_ack_backlog;
    struct pid *sk_peer_pid;
    struct socket *sk_socket;
};

struct socket { struct sock *sk; };
struct sockaddr_un { char sun_path[108]; };
struct refcount_struct { u32 refs; };
struct unix_address { struct refcount_struct refcnt; struct sockaddr_un name[1]; };
struct unix_sock { struct unix_address *addr; struct sock *peer; };

#pragma clang attribute pop
