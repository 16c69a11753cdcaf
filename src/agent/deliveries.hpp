#pragma once

#include <vector>

#include "agent/action.hpp"

namespace farside {

// Where the bytes of one reply go. It has its own copy of the places, since their datatype may be freed.
class deliveries {
public:
    [[gnu::always_inline]] void add(const piece& addresses, element item) {
        const bool is_plain = addresses.count == 1 && !item.has_hole();
        if (is_plain && growing_ != nullptr && growing_->start + growing_->block == addresses.start) {
            growing_->block += addresses.block;
            return;
        }
        delivery& added =
            all_.emplace_back(addresses.start, addresses.block, addresses.count, addresses.stride, item);
        growing_ = is_plain ? &added.addresses : nullptr;
    }
    void add(cursor& addresses, std::size_t bytes, element item);

    // These two bound the memory that a request takes. The second gives how many of the bytes may be added at
    // once.
    bool is_full() const { return all_.size() > most_pieces || rows_.size() > most_rows; }
    static std::size_t share_of(cursor addresses, std::size_t bytes, element item);

    // Both leave it empty.
    [[gnu::always_inline]] void deliver(const std::byte* reply) {
        const listed_row* rows = rows_.data();
        for (const auto& [to, item] : all_) {
            if (to.count == 1 && !item.has_hole()) [[likely]] {
                copy_data(pointer_to(to.start), reply, to.block);
                reply += to.block;
            } else {
                deliver_rows(to, item, reply, rows);
            }
        }
        clear();
    }
    void clear() {
        all_.clear();
        rows_.clear();
        growing_ = nullptr;
    }

private:
    static constexpr std::size_t most_pieces = 1000;
    static constexpr std::size_t most_rows = 4000;

    // With a count of zero it is a list of `stride` of the rows, as in a command.
    struct delivery {
        delivery(std::uint64_t start, std::size_t block, std::size_t count, std::int64_t stride, element of)
            : addresses{start, block, count, stride}, item{of} {}
        piece addresses;
        element item;
    };

    static void deliver_rows(const piece& to, element item, const std::byte*& reply, const listed_row*& rows);

    std::vector<delivery> all_;
    std::vector<listed_row> rows_;
    piece* growing_ = nullptr;  // The last delivery, if the next may be joined to it.
};

}  // namespace farside
