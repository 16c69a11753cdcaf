// Between the public handles and what they stand for.
#pragma once

#include <farside/request.hpp>

#include "agent/requester.hpp"
#include "native/key.hpp"

namespace farside {

struct request_access {
    // `suspect` is the region whose end would explain a refusal, or nothing if any refusal is this request's.
    static request make(const pending& left, bool fetches, requester* home = nullptr,
                        native::region_name suspect = {}) {
        request made;
        made.way_ = left.via;
        made.number_ = static_cast<std::uint64_t>(left.ticket);
        made.home_ = home;
        made.start_ = suspect.start;
        made.region_ = static_cast<std::uint32_t>(suspect.id);
        made.fetches_ = fetches;
        return made;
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
