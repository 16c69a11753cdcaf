// Between the public handles and what they stand for.
#pragma once

#include <farside/request.hpp>

#include "agent/requester.hpp"
#include "native/key.hpp"

namespace farside {

struct request_access {
    // `suspect` is the region whose end would explain a refusal.
    static request make(const pending& left, bool fetches, requester* home, native::region_name suspect) {
        request made;
        made.way_ = left.via;
        made.number_ = static_cast<std::uint64_t>(left.ticket);
        made.home_ = home;
        made.start_ = suspect.start;
        made.region_ = static_cast<std::uint32_t>(suspect.id);
        made.fetches_ = fetches;
        return made;
    }
    // For a chain, whose requests carry nothing else.
    static request make(requester& via, requester::ticket_run sent, bool fetches) {
        return make({&via, sent.last}, fetches, nullptr, {static_cast<std::uint64_t>(sent.first)});
    }
};

namespace native {

template <class Pointer>
const Pointer& checked(const Pointer& held, const char* kind) {
    if (!held) [[unlikely]] {
        fail(errc::argument, "the {} is empty, or has been moved from. Assign one to it first.", kind);
    }
    return held;
}

}  // namespace native
}  // namespace farside
