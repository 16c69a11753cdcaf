#include "engine/rounds.hpp"

namespace farside {
namespace {

// In round r, each of the ranks tells the one 2^r further on.
void disseminate(std::vector<step>& steps, step::phase part, int own_rank, std::span<const int> ranks,
                 const char* first_awaited) {
    const auto own = static_cast<std::size_t>(std::ranges::find(ranks, own_rank) - ranks.begin());
    for (std::uint8_t round = 0; std::size_t{1} << round < ranks.size(); ++round) {
        const std::size_t distance = std::size_t{1} << round;
        steps.push_back({true, part, round, ranks[(own + distance) % ranks.size()]});
        steps.push_back({false, part, round, ranks[(own + ranks.size() - distance) % ranks.size()],
                         round == 0 ? first_awaited : "{} and the ranks before it"});
    }
}

}  // namespace

std::vector<step> plan_steps(int own_rank, std::span<const int> on_host, std::span<const int> leaders) {
    constexpr const char* same_call = "{} to make the same call";
    std::vector<step> steps;
    disseminate(steps, step::phase::on_host, own_rank, on_host, same_call);
    if (leaders.size() == 1) return steps;
    if (own_rank != on_host.front()) {
        steps.push_back({false, step::phase::from_leader, 0, on_host.front(), "{} to hear from other hosts"});
        return steps;
    }
    disseminate(steps, step::phase::between_hosts, own_rank, leaders,
                on_host.size() == 1 ? same_call : "{} and the ranks of its host");
    for (const int rank : on_host.subspan(1)) steps.push_back({true, step::phase::from_leader, 0, rank});
    return steps;
}

}  // namespace farside
