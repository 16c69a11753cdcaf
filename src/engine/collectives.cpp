#include "engine/collectives.hpp"

namespace farside {

void fail_together(const std::optional<error>& own, errc others, int failed_rank) {
    if (own) throw error{*own};
    if (others == errc::network) {
        fail(others,
             "rank {} has failed on the network in this collective call. See its error for the peer and the "
             "rail.",
             failed_rank);
    }
    fail(others, "rank {} failed in this collective call. See its error for the cause.", failed_rank);
}

}  // namespace farside
