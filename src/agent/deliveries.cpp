#include "agent/deliveries.hpp"

namespace farside {
namespace {

bool goes_by_list(const cursor& addresses, element item) { return addresses.is_listed() && !item.has_hole(); }

}  // namespace

void deliveries::add(cursor& addresses, std::size_t bytes, element item) {
    constexpr std::size_t rows_at_once = 256;
    while (bytes > 0) {
        row_list listed;
        if (goes_by_list(addresses, item)) {
            const std::size_t before = rows_.size();
            const std::size_t room = std::min(bytes, rows_at_once);
            rows_.resize(before + room);
            listed = addresses.take_list_into(&rows_[before], [&](std::size_t rows, std::size_t all) {
                return rows <= room && all <= bytes;
            });
            rows_.resize(before + listed.rows.size());
        }
        const piece next = listed.rows.empty()
                               ? addresses.take(bytes)
                               : piece{listed.origin, listed.bytes(), 0, std::ssize(listed.rows)};
        add(next, item);
        bytes -= next.count == 0 ? next.block : next.bytes();
    }
}

std::size_t deliveries::share_of(cursor addresses, std::size_t bytes, element item) {
    const bool is_listed = goes_by_list(addresses, item);
    std::size_t share = 0;
    for (std::size_t left = is_listed ? most_rows : most_pieces; left > 0 && share < bytes;) {
        const auto fit = [&](std::size_t rows, std::size_t all) {
            return rows <= left && all <= bytes - share;
        };
        const row_list listed = is_listed ? addresses.take_list(fit) : row_list{};
        share += listed.rows.empty() ? addresses.take(bytes - share).bytes() : listed.bytes();
        left -= std::max<std::size_t>(listed.rows.size(), 1);
    }
    return round_up(share, item.size());
}

void deliveries::deliver_rows(const piece& to, element item, const std::byte*& reply,
                              const listed_row*& rows) {
    if (to.count > 0) {
        combine(kernels.find(reduction::replace, item), to, to.packed_at(address_of(reply)), item);
        reply += to.bytes();
        return;
    }
    stripe_holder unused;
    perform(unused, {}, put_action, row_list{to.start, {rows, rows + to.stride}, to.block}, reply, nullptr);
    reply += to.block;
    rows += to.stride;
}

}  // namespace farside
