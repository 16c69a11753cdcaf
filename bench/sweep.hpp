// What the groups of `farside bench --sweep` have in common.
#pragma once

#include <array>

#include "transfer_cases.hpp"

namespace bench {

enum class verb { put, get, accumulate, get_accumulate };
inline constexpr std::array plain_verbs{verb::put, verb::get, verb::accumulate};

const char* name_of(verb what);
std::string name_of(verb what, std::size_t words);

// Starts one operation of a contiguous plan, on the peer. With a request it is the call that returns one.
void issue_planned(const trial& run, verb what, const plan& moves, std::size_t pass, std::size_t index,
                   MPI_Request* request = nullptr);
// After both passes.
void check_planned(trial& run, verb what, const plan& moves);

// A host may take milliseconds over an operation whose target is not running. So this repeats attempt(count),
// a whole checked trial, with a count that grows while there is time, up to `most`. Collective.
void within_time(trial& run, std::size_t most, const std::function<void(std::size_t count)>& attempt);

using steady = std::chrono::steady_clock;
inline double ns_each(steady::duration spent, std::size_t count) {
    return std::chrono::duration<double, std::nano>{spent}.count() / static_cast<double>(count);
}

enum class epoch { fence, post_start, shared_lock, exclusive_lock, lock_all, flush_local, flush_all };
// Each operation has an epoch, or a flush, of its own. With an active target, every rank is an origin.
void time_in_epochs(trial& run, epoch kind, verb what, std::size_t count, std::size_t width);

void add_operation_cases(std::vector<bench_case>& cases);
void add_epoch_cases(std::vector<bench_case>& cases);
void add_target_cases(std::vector<bench_case>& cases);
void add_scale_cases(std::vector<bench_case>& cases);

}  // namespace bench
