# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_resptap_global_optspecs
    string join \n h/help V/version
end

function __fish_resptap_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_resptap_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_resptap_using_subcommand
    set -l cmd (__fish_resptap_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c resptap -n "__fish_resptap_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c resptap -n "__fish_resptap_needs_command" -s V -l version -d 'Print version'
complete -c resptap -n "__fish_resptap_needs_command" -f -a "analyze" -d 'Report on capture files or saved summaries'
complete -c resptap -n "__fish_resptap_needs_command" -f -a "live" -d 'Watch an interface: a live view on a terminal, and a report at the end'
complete -c resptap -n "__fish_resptap_needs_command" -f -a "diff" -d 'Compare before and after: what got better, what got worse, which findings are resolved'
complete -c resptap -n "__fish_resptap_needs_command" -f -a "trace" -d 'Print each command, as MONITOR does, without touching the server'
complete -c resptap -n "__fish_resptap_needs_command" -f -a "serve" -d 'Export Prometheus metrics, log findings as JSON lines, and keep summaries of incidents'
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l format -d '[default: by the extension of --output, else text]' -r -f -a "text\t''
json\t''
csv\t''
markdown\t''
html\t''"
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -s o -l output -d 'Write to FILE instead of standard output' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l top -d 'Rows in each table, or \'all\' [default: about two screens of text; 20 in JSON and CSV; 1000 in HTML]' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l sort -d 'What tables are ranked by' -r -f -a "commands\t''
bytes\t''
time\t''
cost\t''
misses\t''
errors\t''"
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l fail-on -d 'Exit with 1 if there is a finding of this severity or worse' -r -f -a "notice\t''
warning\t''
critical\t''"
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l save -d 'Also save a summary, which analyze and diff take in place of the packets' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l secret-file -d 'The secret for --redact [default: $RESPTAP_SECRET, else ~/.config/resptap/secret, made on first use]' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l key -d 'Keys that match GLOB, in which * is any text and ? any character' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l exact-key -d 'The key with this very name, although it holds * or ?' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l key-pattern -d 'Keys of a pattern: * is a part that looks like an id, and ** is any one part' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l tag -d 'Keys with this hash tag, without its braces' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l script -d 'Calls of a script, by its hash or the start of that, or of a function' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l channel -d 'Publishes, subscriptions and deliveries of a channel' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l error -d 'Commands that failed with a code, such as OOM' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l command -d 'Commands such as GET, CONFIG or \'CONFIG GET\'' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l client -d 'A client host, network, address:port or unix:PROCESS' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l server -d 'A server host, network, port, address:port or unix:PATH' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -s n -l db -d 'A database; connections older than the capture have none that is known' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l slot -d 'A cluster slot, or a range of them' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l since -d 'From 10s after the start, from 14:03:20 (UTC), or from an RFC 3339 time' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l until -d 'Up to a time, written as for --since' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l slower-than -d 'Requests that took longer, such as 5ms; blocking ones only with --command' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l cluster-nodes -d 'Take slot owners from saved CLUSTER NODES output [default: learn them from the traffic]' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l as-cluster -d 'Preview how the traffic would spread over N nodes, and what would fail there' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -s p -l port -d 'Server ports, such as 6379,7000-7005, or \'any\' [default: any in a file; live, those of local servers]' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l keylog -d 'Decrypt TLS with the secrets that clients write to SSLKEYLOGFILE; the file may grow (repeatable)' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l pattern -d 'Group the keys that match GLOB, ahead of learned patterns (repeatable)' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l command-table -d 'Add the commands in a server\'s `redis-cli --json COMMAND` output' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l rename-command -d 'Read NEW as the command OLD, as rename-command does; reports show OLD (repeatable)' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l one-host -d 'The capture files that match GLOB are one host\'s, with its own loopback addresses (repeatable)' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l memory -d 'The most resident memory to use; past it, key counts carry an error bound' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l threads -d 'The most threads to use; the result is the same for any number [default: one for each core]' -r
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l reveal -d 'Show session ids and tokens in keys whole, as JSON and CSV always do'
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l redact -d 'Replace all but the technical words in names with keyed hashes, and hide slots'
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -l exact-only -d 'Treat replies as unknown where their pairing was inferred'
complete -c resptap -n "__fish_resptap_using_subcommand analyze" -s h -l help -d 'Print help'
complete -c resptap -n "__fish_resptap_using_subcommand live" -l replay -d 'Play capture files through the view instead; this needs no privileges' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand live" -l speed -d 'How many times faster than it was captured' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -s i -l interface -d 'The interface to listen on [default: any]' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l filter -d 'A BPF expression that packets must match as well, as in tcpdump' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -s d -l duration -d 'Stop after this long, such as 30s or 5m [default: at Ctrl-C or SIGTERM]' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -s B -l buffer -d 'The kernel\'s capture buffer; a bare number is KiB, as in tcpdump' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l sample -d 'Watch only this share of the connections, such as 10% or 1/8; figures become estimates' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l pid -d 'Probe only these processes: servers, or else clients that use OpenSSL' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l format -d '[default: by the extension of --output, else text]' -r -f -a "text\t''
json\t''
csv\t''
markdown\t''
html\t''"
complete -c resptap -n "__fish_resptap_using_subcommand live" -s o -l output -d 'Write to FILE instead of standard output' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand live" -l top -d 'Rows in each table, or \'all\' [default: about two screens of text; 20 in JSON and CSV; 1000 in HTML]' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l sort -d 'What tables are ranked by' -r -f -a "commands\t''
bytes\t''
time\t''
cost\t''
misses\t''
errors\t''"
complete -c resptap -n "__fish_resptap_using_subcommand live" -l fail-on -d 'Exit with 1 if there is a finding of this severity or worse' -r -f -a "notice\t''
warning\t''
critical\t''"
complete -c resptap -n "__fish_resptap_using_subcommand live" -l save -d 'Also save a summary, which analyze and diff take in place of the packets' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand live" -l secret-file -d 'The secret for --redact [default: $RESPTAP_SECRET, else ~/.config/resptap/secret, made on first use]' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand live" -l key -d 'Keys that match GLOB, in which * is any text and ? any character' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l exact-key -d 'The key with this very name, although it holds * or ?' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l key-pattern -d 'Keys of a pattern: * is a part that looks like an id, and ** is any one part' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l tag -d 'Keys with this hash tag, without its braces' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l script -d 'Calls of a script, by its hash or the start of that, or of a function' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l channel -d 'Publishes, subscriptions and deliveries of a channel' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l error -d 'Commands that failed with a code, such as OOM' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l command -d 'Commands such as GET, CONFIG or \'CONFIG GET\'' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l client -d 'A client host, network, address:port or unix:PROCESS' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l server -d 'A server host, network, port, address:port or unix:PATH' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -s n -l db -d 'A database; connections older than the capture have none that is known' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l slot -d 'A cluster slot, or a range of them' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l since -d 'From 10s after the start, from 14:03:20 (UTC), or from an RFC 3339 time' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l until -d 'Up to a time, written as for --since' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l slower-than -d 'Requests that took longer, such as 5ms; blocking ones only with --command' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l cluster-nodes -d 'Take slot owners from saved CLUSTER NODES output [default: learn them from the traffic]' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand live" -l as-cluster -d 'Preview how the traffic would spread over N nodes, and what would fail there' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -s p -l port -d 'Server ports, such as 6379,7000-7005, or \'any\' [default: any in a file; live, those of local servers]' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l keylog -d 'Decrypt TLS with the secrets that clients write to SSLKEYLOGFILE; the file may grow (repeatable)' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand live" -l pattern -d 'Group the keys that match GLOB, ahead of learned patterns (repeatable)' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l command-table -d 'Add the commands in a server\'s `redis-cli --json COMMAND` output' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand live" -l rename-command -d 'Read NEW as the command OLD, as rename-command does; reports show OLD (repeatable)' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l one-host -d 'The capture files that match GLOB are one host\'s, with its own loopback addresses (repeatable)' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l memory -d 'The most resident memory to use; past it, key counts carry an error bound' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l threads -d 'The most threads to use; the result is the same for any number [default: one for each core]' -r
complete -c resptap -n "__fish_resptap_using_subcommand live" -l promiscuous -d 'Also take packets addressed to other hosts, as from a mirror port'
complete -c resptap -n "__fish_resptap_using_subcommand live" -l probe -d 'Read the local servers\' traffic with eBPF in place of packets: also inside TLS and on Unix sockets. This needs root, and costs a server more'
complete -c resptap -n "__fish_resptap_using_subcommand live" -l reveal -d 'Show session ids and tokens in keys whole, as JSON and CSV always do'
complete -c resptap -n "__fish_resptap_using_subcommand live" -l redact -d 'Replace all but the technical words in names with keyed hashes, and hide slots'
complete -c resptap -n "__fish_resptap_using_subcommand live" -l exact-only -d 'Treat replies as unknown where their pairing was inferred'
complete -c resptap -n "__fish_resptap_using_subcommand live" -s h -l help -d 'Print help'
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l before -d 'Several files for the earlier side' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l after -d 'Several files for the later side' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l split-at -d 'Compare the parts of one capture before and after a time, written as for --since' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l latency-rise -d 'A percentile must rise by more than this share' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l latency-floor -d '... and by more than this time' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l error-rise -d 'The error rate must rise by more than this many percentage points' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l miss-rise -d 'The miss rate must rise by more than this many percentage points' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l new-finding -d 'A new finding must be at least this severe' -r -f -a "notice\t''
warning\t''
critical\t''"
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l format -d '[default: by the extension of --output, else text]' -r -f -a "text\t''
json\t''
csv\t''
markdown\t''
html\t''"
complete -c resptap -n "__fish_resptap_using_subcommand diff" -s o -l output -d 'Write to FILE instead of standard output' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l top -d 'Rows in each table, or \'all\' [default: about two screens of text; 20 in JSON and CSV; 1000 in HTML]' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l sort -d 'What tables are ranked by' -r -f -a "commands\t''
bytes\t''
time\t''
cost\t''
misses\t''
errors\t''"
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l secret-file -d 'The secret for --redact [default: $RESPTAP_SECRET, else ~/.config/resptap/secret, made on first use]' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l key -d 'Keys that match GLOB, in which * is any text and ? any character' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l exact-key -d 'The key with this very name, although it holds * or ?' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l key-pattern -d 'Keys of a pattern: * is a part that looks like an id, and ** is any one part' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l tag -d 'Keys with this hash tag, without its braces' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l script -d 'Calls of a script, by its hash or the start of that, or of a function' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l channel -d 'Publishes, subscriptions and deliveries of a channel' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l error -d 'Commands that failed with a code, such as OOM' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l command -d 'Commands such as GET, CONFIG or \'CONFIG GET\'' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l client -d 'A client host, network, address:port or unix:PROCESS' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l server -d 'A server host, network, port, address:port or unix:PATH' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -s n -l db -d 'A database; connections older than the capture have none that is known' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l slot -d 'A cluster slot, or a range of them' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l since -d 'From 10s after the start, from 14:03:20 (UTC), or from an RFC 3339 time' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l until -d 'Up to a time, written as for --since' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l slower-than -d 'Requests that took longer, such as 5ms; blocking ones only with --command' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l cluster-nodes -d 'Take slot owners from saved CLUSTER NODES output [default: learn them from the traffic]' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l as-cluster -d 'Preview how the traffic would spread over N nodes, and what would fail there' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -s p -l port -d 'Server ports, such as 6379,7000-7005, or \'any\' [default: any in a file; live, those of local servers]' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l keylog -d 'Decrypt TLS with the secrets that clients write to SSLKEYLOGFILE; the file may grow (repeatable)' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l pattern -d 'Group the keys that match GLOB, ahead of learned patterns (repeatable)' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l command-table -d 'Add the commands in a server\'s `redis-cli --json COMMAND` output' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l rename-command -d 'Read NEW as the command OLD, as rename-command does; reports show OLD (repeatable)' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l one-host -d 'The capture files that match GLOB are one host\'s, with its own loopback addresses (repeatable)' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l memory -d 'The most resident memory to use; past it, key counts carry an error bound' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l threads -d 'The most threads to use; the result is the same for any number [default: one for each core]' -r
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l fail-on-regression -d 'Exit with 1 on a new warning, or a significant rise in failures, misses, p50 or p99'
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l reveal -d 'Show session ids and tokens in keys whole, as JSON and CSV always do'
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l redact -d 'Replace all but the technical words in names with keyed hashes, and hide slots'
complete -c resptap -n "__fish_resptap_using_subcommand diff" -l exact-only -d 'Treat replies as unknown where their pairing was inferred'
complete -c resptap -n "__fish_resptap_using_subcommand diff" -s h -l help -d 'Print help'
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l format -d '[default: by the extension of --output, else text]' -r -f -a "text\t''
jsonl\t''
parquet\t''"
complete -c resptap -n "__fish_resptap_using_subcommand trace" -s o -l output -d 'Write to FILE instead of standard output; for Parquet from an interface, a folder' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l rotate -d 'In that folder, start a new file this often, and at each full hour' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -s i -l interface -d 'The interface to listen on [default: any]' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l filter -d 'A BPF expression that packets must match as well, as in tcpdump' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -s d -l duration -d 'Stop after this long, such as 30s or 5m [default: at Ctrl-C or SIGTERM]' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -s B -l buffer -d 'The kernel\'s capture buffer; a bare number is KiB, as in tcpdump' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l sample -d 'Watch only this share of the connections, such as 10% or 1/8; figures become estimates' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l pid -d 'Probe only these processes: servers, or else clients that use OpenSSL' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l secret-file -d 'The secret for --redact [default: $RESPTAP_SECRET, else ~/.config/resptap/secret, made on first use]' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l key -d 'Keys that match GLOB, in which * is any text and ? any character' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l exact-key -d 'The key with this very name, although it holds * or ?' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l key-pattern -d 'Keys of a pattern: * is a part that looks like an id, and ** is any one part' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l tag -d 'Keys with this hash tag, without its braces' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l script -d 'Calls of a script, by its hash or the start of that, or of a function' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l channel -d 'Publishes, subscriptions and deliveries of a channel' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l error -d 'Commands that failed with a code, such as OOM' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l command -d 'Commands such as GET, CONFIG or \'CONFIG GET\'' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l client -d 'A client host, network, address:port or unix:PROCESS' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l server -d 'A server host, network, port, address:port or unix:PATH' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -s n -l db -d 'A database; connections older than the capture have none that is known' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l slot -d 'A cluster slot, or a range of them' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l since -d 'From 10s after the start, from 14:03:20 (UTC), or from an RFC 3339 time' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l until -d 'Up to a time, written as for --since' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l slower-than -d 'Requests that took longer, such as 5ms; blocking ones only with --command' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -s p -l port -d 'Server ports, such as 6379,7000-7005, or \'any\' [default: any in a file; live, those of local servers]' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l keylog -d 'Decrypt TLS with the secrets that clients write to SSLKEYLOGFILE; the file may grow (repeatable)' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l pattern -d 'Group the keys that match GLOB, ahead of learned patterns (repeatable)' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l command-table -d 'Add the commands in a server\'s `redis-cli --json COMMAND` output' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l rename-command -d 'Read NEW as the command OLD, as rename-command does; reports show OLD (repeatable)' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l one-host -d 'The capture files that match GLOB are one host\'s, with its own loopback addresses (repeatable)' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l memory -d 'The most resident memory to use; past it, key counts carry an error bound' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l threads -d 'The most threads to use; the result is the same for any number [default: one for each core]' -r
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l promiscuous -d 'Also take packets addressed to other hosts, as from a mirror port'
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l probe -d 'Read the local servers\' traffic with eBPF in place of packets: also inside TLS and on Unix sockets. This needs root, and costs a server more'
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l redact -d 'Replace all but the technical words in names with keyed hashes, and hide slots'
complete -c resptap -n "__fish_resptap_using_subcommand trace" -l exact-only -d 'Treat replies as unknown where their pairing was inferred'
complete -c resptap -n "__fish_resptap_using_subcommand trace" -s h -l help -d 'Print help'
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l listen -d 'Where /metrics is served; :9379 is every address' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l export-top-keys -d 'Put the names of the N busiest keys into labels' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l max-patterns -d 'Patterns that get a label of their own; the rest are counted under (other)' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l incident-dir -d 'Save a summary of the minute around each finding in this folder' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l incident-cap -d 'The oldest of those summaries are deleted to stay within this size' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l duty-cycle -d 'Probe for only this share of the time, such as 10%, in turns of 3 s; in between, counters go on as in the last' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -s i -l interface -d 'The interface to listen on [default: any]' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l filter -d 'A BPF expression that packets must match as well, as in tcpdump' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -s d -l duration -d 'Stop after this long, such as 30s or 5m [default: at Ctrl-C or SIGTERM]' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -s B -l buffer -d 'The kernel\'s capture buffer; a bare number is KiB, as in tcpdump' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l sample -d 'Watch only this share of the connections, such as 10% or 1/8; figures become estimates' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l pid -d 'Probe only these processes: servers, or else clients that use OpenSSL' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l secret-file -d 'The secret for --redact [default: $RESPTAP_SECRET, else ~/.config/resptap/secret, made on first use]' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l key -d 'Keys that match GLOB, in which * is any text and ? any character' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l exact-key -d 'The key with this very name, although it holds * or ?' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l key-pattern -d 'Keys of a pattern: * is a part that looks like an id, and ** is any one part' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l tag -d 'Keys with this hash tag, without its braces' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l script -d 'Calls of a script, by its hash or the start of that, or of a function' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l channel -d 'Publishes, subscriptions and deliveries of a channel' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l error -d 'Commands that failed with a code, such as OOM' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l command -d 'Commands such as GET, CONFIG or \'CONFIG GET\'' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l client -d 'A client host, network, address:port or unix:PROCESS' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l server -d 'A server host, network, port, address:port or unix:PATH' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -s n -l db -d 'A database; connections older than the capture have none that is known' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l slot -d 'A cluster slot, or a range of them' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l since -d 'From 10s after the start, from 14:03:20 (UTC), or from an RFC 3339 time' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l until -d 'Up to a time, written as for --since' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l slower-than -d 'Requests that took longer, such as 5ms; blocking ones only with --command' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l cluster-nodes -d 'Take slot owners from saved CLUSTER NODES output [default: learn them from the traffic]' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l as-cluster -d 'Preview how the traffic would spread over N nodes, and what would fail there' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -s p -l port -d 'Server ports, such as 6379,7000-7005, or \'any\' [default: any in a file; live, those of local servers]' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l keylog -d 'Decrypt TLS with the secrets that clients write to SSLKEYLOGFILE; the file may grow (repeatable)' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l pattern -d 'Group the keys that match GLOB, ahead of learned patterns (repeatable)' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l command-table -d 'Add the commands in a server\'s `redis-cli --json COMMAND` output' -r -F
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l rename-command -d 'Read NEW as the command OLD, as rename-command does; reports show OLD (repeatable)' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l one-host -d 'The capture files that match GLOB are one host\'s, with its own loopback addresses (repeatable)' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l memory -d 'The most resident memory to use; past it, key counts carry an error bound' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l threads -d 'The most threads to use; the result is the same for any number [default: one for each core]' -r
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l reveal -d 'Show session ids and tokens in keys whole in the log'
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l promiscuous -d 'Also take packets addressed to other hosts, as from a mirror port'
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l probe -d 'Read the local servers\' traffic with eBPF in place of packets: also inside TLS and on Unix sockets. This needs root, and costs a server more'
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l redact -d 'Replace all but the technical words in names with keyed hashes, and hide slots'
complete -c resptap -n "__fish_resptap_using_subcommand serve" -l exact-only -d 'Treat replies as unknown where their pairing was inferred'
complete -c resptap -n "__fish_resptap_using_subcommand serve" -s h -l help -d 'Print help'
