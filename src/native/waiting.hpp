#pragma once

#include <farside/types.hpp>
#include <functional>

#include "engine/runtime.hpp"

namespace farside::native {

// Another library's progress, which every wait drives: the member that is waited for may be waiting for that.
class foreign_progress {
public:
    explicit foreign_progress(std::function<void()> drive);
    foreign_progress(const foreign_progress&) = delete;
    foreign_progress& operator=(const foreign_progress&) = delete;
    ~foreign_progress();

    static void drive_all();

private:
    std::function<void()> drive_;
};

// For a call that does not wait, and that the caller may be repeating.
inline void poll_once() {
    progress& waiting = runtime::get().waiting();
    if (!progress::count_down()) waiting.pass_time();
    waiting.serve();
}

// Serves requests until done() is true, which it returns, or the deadline has passed.
template <class Done, class EachRound = void (*)()>
bool await(
    deadline limit, Done done, EachRound each_round = [] {}) {
    if (done()) return true;
    if (limit.has_passed()) return poll_once(), each_round(), done();
    bool is_done = false;
    bool is_late = false;
    runtime::get().waiting().wait_until([&] { return is_done || (is_done = done()) || is_late; },
                                        [&](std::uint64_t /*round*/) {
                                            is_late = limit.has_passed();
                                            each_round();
                                        });
    return is_done;
}

}  // namespace farside::native
