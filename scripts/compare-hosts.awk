# Turns lines of flavour, case, whether it is in the mean, host's time, Farside's time and host into a table.
# A case is left blank unless all hosts have timed it.
function keep_least(table, key, time) {
    if (time + 0 > 0 && (!(key in table) || time + 0 < table[key])) table[key] = time + 0
}
function rounded(time) { return time < 100 ? sprintf("%.1f", time) : sprintf("%.0f", time) }
function median(key,    host, other, below) {
    for (host in hosts) if (!((key, host) in ours)) return 0
    for (host in hosts) {
        below = 0
        for (other in hosts) below += ours[key, other] < ours[key, host] || ours[key, other] == ours[key, host] && other < host
        if (below == int(host_count / 2)) return ours[key, host]
    }
}
{
    if (!($1 in is_flavor)) { is_flavor[$1]; flavors[++flavor_count] = $1 }
    if (!($2 in in_mean)) { in_mean[$2] = $3 == "true"; cases[++case_count] = $2 }
    if (!($6 in hosts)) { hosts[$6]; host_count++ }
    keep_least(theirs, $1 SUBSEP $2, $4)
    keep_least(ours, $1 SUBSEP $2 SUBSEP $6, $5)
}
END {
    printf "| Case |"
    for (f = 1; f <= flavor_count; f++) printf " Best MPI, %s | Farside | Speed-up |", flavors[f]
    printf "\n|---|"
    for (f = 1; f <= flavor_count; f++) printf "--:|--:|--:|"
    for (c = 1; c <= case_count; c++) {
        printf in_mean[cases[c]] ? "\n| %s |" : "\n| (%s) |", cases[c]
        for (f = 1; f <= flavor_count; f++) {
            key = flavors[f] SUBSEP cases[c]
            if (!median(key) || !(key in theirs)) { printf " | | |"; continue }
            ratio = theirs[key] / median(key)
            printf " %s | %s | %s |", rounded(theirs[key]), rounded(median(key)), rounded(ratio)
            if (in_mean[cases[c]]) { log_sum[f] += log(ratio > 20 ? 20 : ratio); counted[f]++ }
        }
    }
    printf "\n| Geometric mean |"
    for (f = 1; f <= flavor_count; f++) printf " | %d cases | %.2f |", counted[f], counted[f] ? exp(log_sum[f] / counted[f]) : 0
    print ""
}
