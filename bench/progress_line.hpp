#pragma once

#include <fmt/core.h>

#include <chrono>
#include <string>

namespace bench {

// Whole lines, and few of them, since launchers pass output on by the line.
class progress_line {
public:
    progress_line(bool speaks, std::size_t rounds_in_all) : speaks_{speaks}, rounds_in_all_{rounds_in_all} {}

    void begin_round(const std::string& flavor) {
        using namespace std::chrono_literals;
        const auto now = std::chrono::steady_clock::now();
        if (speaks_ && (rounds_done_ == 0 || now - last_said_ > 2s)) {
            fmt::print(stderr, "farside bench: {:2}% done, now timing {}\n",
                       100 * rounds_done_ / rounds_in_all_, flavor);
            last_said_ = now;
        }
        ++rounds_done_;
    }

private:
    bool speaks_;
    std::size_t rounds_in_all_;
    std::size_t rounds_done_ = 0;
    std::chrono::steady_clock::time_point last_said_;
};

}  // namespace bench
