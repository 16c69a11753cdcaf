#include <farside/region.hpp>

#include "native/handles.hpp"
#include "native/registration.hpp"

namespace farside {

region::region() noexcept = default;
region::region(region&& other) noexcept = default;
region& region::operator=(region&& other) noexcept = default;
region::~region() = default;

const native::registration& region::own() const { return *native::checked(own_, "region"); }

region_key region::key() const { return own().key(); }

std::span<std::byte> region::bytes() const { return own().bytes(); }

std::uint64_t region::count(counter which) const {
    const tally& read = own().tally_at(which);
    own().group().poll();
    return read.read();
}

std::uint64_t region::take(counter which) const {
    tally& taken = own().tally_at(which);
    own().group().poll();
    return taken.take();
}

bool region::wait(counter which, std::uint64_t at_least, deadline limit) const {
    const tally& awaited = own().tally_at(which);
    return own().group().await_members(nullptr, limit, [&] { return awaited.read() >= at_least; });
}

}  // namespace farside
