#pragma once

#include <array>
#include <memory_resource>
#include <span>
#include <utility>
#include <vector>

#include "base/memory.hpp"
#include "mpi/host.hpp"

namespace farside::mpi {

// The arguments of the call that made a datatype, read in order. A large-count one has its counts and
// addresses in a third list.
class type_arguments {
public:
    explicit type_arguments(MPI_Datatype type) {
        // Hosts with large counts refuse the older calls for a type that was made with them.
        static const bool has_large_counts = find_in_host("PMPI_Type_get_envelope_c") != nullptr;
        if (has_large_counts) {
            std::array<MPI_Count, 4> sizes{};
            auto& [ints, addresses, counts, types] = sizes;
            check_host(
                call_host<"MPI_Type_get_envelope_c">(type, &ints, &addresses, &counts, &types, &combiner_),
                "MPI_Type_get_envelope_c");
            if (!make_room(ints, addresses, counts, types)) return;
            call_host<"MPI_Type_get_contents_c">(type, ints, addresses, counts, types, ints_.data(),
                                                 addresses_.data(), counts_.data(), types_.data());
        } else {
            std::array<int, 3> sizes{};
            auto& [ints, addresses, types] = sizes;
            check_host(PMPI_Type_get_envelope(type, &ints, &addresses, &types, &combiner_),
                       "MPI_Type_get_envelope");
            if (!make_room(ints, addresses, 0, types)) return;
            PMPI_Type_get_contents(type, ints, addresses, types, ints_.data(), addresses_.data(),
                                   types_.data());
        }
    }

    int combiner() const { return combiner_; }
    std::span<MPI_Datatype> types() { return types_; }
    int integer() { return ints_[next_int_++]; }
    std::int64_t count() { return counts_.empty() ? integer() : counts_[next_count_++]; }
    std::int64_t address() { return counts_.empty() ? addresses_[next_address_++] : counts_[next_count_++]; }
    std::size_t size() { return static_cast<std::size_t>(count()); }

    // A long list, which is read where it lies.
    struct numbers {
        const std::byte* first;
        bool are_ints;

        std::int64_t operator[](std::size_t index) const {
            static_assert(sizeof(MPI_Count) == sizeof(std::int64_t) &&
                          sizeof(MPI_Aint) == sizeof(std::int64_t));
            return are_ints ? load<int>(first + index * sizeof(int))
                            : load<std::int64_t>(first + index * sizeof(std::int64_t));
        }
    };
    numbers skip_counts(std::size_t length) {
        return counts_.empty() ? skip(ints_, next_int_, length) : skip(counts_, next_count_, length);
    }
    numbers skip_addresses(std::size_t length) {
        return counts_.empty() ? skip(addresses_, next_address_, length) : skip_counts(length);
    }

    template <class Read>
    std::pmr::vector<std::int64_t> list(std::size_t length, Read read) {
        std::pmr::vector<std::int64_t> values(length, &memory_);
        for (std::int64_t& value : values) value = (this->*read)();
        return values;
    }

private:
    template <class T>
    static numbers skip(std::span<T> all, std::size_t& next, std::size_t length) {
        return {std::as_bytes(all.subspan(std::exchange(next, next + length))).data(),
                std::is_same_v<T, int>};
    }

    template <class T>
    void make_room(std::span<T>& list, MPI_Count size) {
        const auto length = static_cast<std::size_t>(size);
        if (length > 0) list = {std::pmr::polymorphic_allocator<T>{&memory_}.allocate(length), length};
    }
    bool make_room(MPI_Count ints, MPI_Count addresses, MPI_Count counts, MPI_Count types) {
        if (combiner_ == MPI_COMBINER_NAMED) return false;
        make_room(ints_, ints);
        make_room(addresses_, addresses);
        make_room(counts_, counts);
        make_room(types_, types);
        return true;
    }

    // Global Arrays makes a datatype for each transfer, so the usual ones are read without the heap.
    std::array<std::byte, 256> space_;
    std::pmr::monotonic_buffer_resource memory_{space_.data(), space_.size()};
    int combiner_ = MPI_COMBINER_NAMED;
    std::span<int> ints_;
    std::span<MPI_Aint> addresses_;
    std::span<MPI_Count> counts_;
    std::span<MPI_Datatype> types_;
    std::size_t next_int_ = 0;
    std::size_t next_address_ = 0;
    std::size_t next_count_ = 0;
};

}  // namespace farside::mpi
