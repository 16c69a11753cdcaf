#include "mpi/operation.hpp"

#include "mpi/datatypes.hpp"

namespace farside::mpi {
namespace {

std::string name_of(MPI_Datatype type) {
    std::array<char, 256> name{};
    int length = 0;
    PMPI_Type_get_name(type, name.data(), &length);
    return length > 0 ? in_quotes(name.data()) : "a derived datatype";
}

void check_address(const void* address, const footprint& extent, const char* role) {
    // Null is also MPI_BOTTOM, but no absolute address lies in the first page.
    constexpr std::int64_t first_page_end = 4096;
    if (address == nullptr && extent.bytes > 0 && extent.low < first_page_end) {
        fail(errc::buffer, "the {} buffer of {} bytes is null. Pass its address.", role, extent.bytes);
    }
}

void check_fit(const user_buffer& given, const operation& asked, std::size_t sent, std::size_t room) {
    if (sent > room) {
        fail(given.type == asked.type ? errc::count : errc::type,
             "{} bytes are sent to where there is room for {}. Make the counts and datatypes agree.", sent,
             room);
    }
}

bool have_same_bits(element one, element other) {
    return one == other || (!one.is_pair() && !other.is_pair() && is_integer(one.value) &&
                            is_integer(other.value) && one.size() == other.size());
}

void check_same_element(const typed_data& ours, const user_buffer& given, const typed_data& theirs,
                        const operation& asked) {
    if (ours.form.extent.bytes == 0 || theirs.form.extent.bytes == 0) return;
    if (have_same_bits(ours.math.item, theirs.math.item) && ours.is_mixed == theirs.is_mixed) return;
    // Programs read and replace typed data as bytes, which moves the right bits if the elements are whole.
    const auto is_bytes = [](const typed_data& data) { return data.math.item == element{}; };
    if ((is_bytes(ours) || is_bytes(theirs)) && !ours.math.item.has_hole() && !theirs.math.item.has_hole()) {
        if (&given == &asked.result) return;  // It is a copy of the old elements, whatever the operation.
        if (asked.op <= reduction::replace && ours.form.extent.bytes % theirs.math.item.size() == 0) return;
    }
    fail(errc::type,
         "{} here and {} at the target have different elements. Build both from one predefined type.",
         name_of(given.type), name_of(asked.type));
}

void check_arithmetic(const operation& asked, const typed_data& theirs) {
    if (asked.needs_predefined_type && !theirs.is_predefined) {
        fail(errc::type, "the datatype is derived. Use a predefined one, or MPI_Get_accumulate.");
    }
    if (asked.code == opcode::compare_swap && !theirs.math.allows_compare_swap()) {
        fail(errc::type, "{} cannot be compared and swapped. Use an integer type of its size.",
             name_of(asked.type));
    }
    if (asked.op == unknown_reduction) {
        fail(errc::op, "the operation is null or user-defined. Use a predefined one, such as MPI_SUM.");
    }
    if (asked.op == reduction::no_op && asked.code == opcode::accumulate) {
        fail(errc::op, "MPI_NO_OP is for calls that fetch. Use MPI_Get_accumulate.");
    }
    if (theirs.form.extent.bytes == 0 || theirs.math.allows(asked.op)) return;
    if (theirs.is_mixed) {
        fail(errc::type, "the target's datatype mixes types. Build it from one predefined type.");
    }
    fail(errc::op, "{} is not defined for the elements of {}. Change one of them.", mpi::name_of(asked.op),
         name_of(asked.type));
}

std::uint64_t offset_in(const target& to, MPI_Aint displacement) {
    std::uint64_t offset = 0;
    if (!try_offset(to.unit(), displacement, offset)) {
        fail(errc::range, "displacement {} times the unit {} overflows. Check the displacement.",
             displacement, to.unit());
    }
    return offset;
}

}  // namespace

pending carry_out(window& where, const operation& asked) {
    action what{asked.code, asked.op};
    const holes choice = what.is_atomic() ? holes::include : holes::skip;
    std::array<type_lease, 3> leases;
    const typed_data theirs = describe(asked.count, asked.type, choice, leases[0]);
    if (what.is_atomic()) {
        check_arithmetic(asked, theirs);
        what.item = theirs.math.item;
    }
    if (asked.rank == MPI_PROC_NULL) return {};
    const target& to = where.checked_target(asked.rank);

    std::size_t bytes = theirs.form.extent.bytes;
    const auto checked = [&](const user_buffer& given, const char* role) __attribute__((always_inline)) {
        const typed_data ours =
            describe(given.count, given.type, choice, leases[&given == &asked.source ? 1 : 2]);
        check_address(given.address, ours.form.extent, role);
        if (what.is_atomic()) check_same_element(ours, given, theirs, asked);
        return buffer{address_of(given.address), ours.form};
    };
    const buffer result =
        what.fetches() ? checked(asked.result, what.is_atomic() ? "result" : "origin") : buffer{};
    buffer source = what.writes() ? checked(asked.source, "origin") : buffer{};
    if (what.fetches()) check_fit(asked.result, asked, bytes, result.form.extent.bytes);
    if (what.writes()) {
        check_fit(asked.source, asked, source.form.extent.bytes, bytes);
        bytes = source.form.extent.bytes;
    }
    if (theirs.form.extent.bytes == 0 || (bytes == 0 && !what.fetches())) return {};

    const std::uint64_t offset = offset_in(to, asked.displacement);
    if (asked.displacement < 0 && !to.is_dynamic &&
        static_cast<std::int64_t>(offset) < -theirs.form.extent.low) {
        fail(errc::displacement, "the displacement is {}. It must not be negative.", asked.displacement);
    }
    pending left;
    const auto run = [&](action step, std::size_t step_bytes) {
        left = step.is_atomic() && where.regions().wants_adapter()
                   ? where.regions().transfer_atomically(asked.rank, step, offset, theirs.form, step_bytes,
                                                         source, result)
                   : to.transfer(step, offset, theirs.form, step_bytes, source, result);
        where.note(asked.rank, offset, step, left);
    };
    swap_operands operands;
    if (what.code == opcode::compare_swap) {
        check_address(asked.compare, theirs.form.extent, "compare");
        source = {address_of(operands.pack(asked.source.address, asked.compare, bytes)),
                  shape::contiguous(2 * bytes)};
    }
    // With fewer operands than elements, the rest are only read. The first ones are then fetched again.
    if (what.fetches() && bytes < theirs.form.extent.bytes) {
        run({what.code, reduction::no_op, what.item}, theirs.form.extent.bytes);
    }
    if (bytes > 0) run(what, bytes);
    return left;
}

}  // namespace farside::mpi
