#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "data/layout.hpp"

namespace farside {

// Hands out the bytes of a shape in order, in pieces as large as it can. The caller keeps count, and takes
// no more than there is.
class cursor {
public:
    cursor() = default;
    cursor(std::uint64_t start, std::size_t bytes) : rest_{start, bytes} {}
    explicit cursor(const piece& rows) : rest_{rows} {}
    cursor(std::uint64_t origin, const shape& form)
        : rest_{origin + static_cast<std::uint64_t>(form.extent.low), form.extent.bytes} {
        if (form.pattern == nullptr) return;
        if (form.pattern->is_nested()) [[unlikely]] {
            nested_ = {form.pattern, origin, form.stride};
            enter_next_section();
            return;
        }
        rest_ = form.pattern->piece_at(0);
        rest_.start += origin;
        if (form.pattern->is_one_piece() && try_repeat(rest_, form.count, form.stride)) return;
        enter({form.pattern, origin, form.count, form.stride});
    }

    // Its bytes are Farside's own copy, and last only as long as the call.
    void mark_temporary() { is_temporary_ = true; }
    bool is_temporary() const { return is_temporary_; }

    // Otherwise it is a single piece.
    bool is_irregular() const { return pattern_ != nullptr; }

    // The next piece, of at most `limit` bytes.
    piece take(std::size_t limit) {
        const std::size_t left = left_in_row();
        if (used_ > 0 || left > limit) return take_from_row(std::min(left, limit), 1);
        return take_rows(rest_.bytes() <= limit ? rest_.count : limit / left);
    }

    template <class Visit>
    void walk(std::size_t bytes, Visit visit) {
        while (bytes > 0) {
            const piece next = take(bytes);
            bytes -= next.bytes();
            visit(next);
        }
    }

    // The quick way through a listed layout. Takes whole rows of one pass, as many as fit(rows, bytes)
    // allows. That may be none.
    bool is_listed() const { return is_irregular() && pattern_->is_listed(); }
    template <class Fit>
    row_list take_list(Fit fit) {
        left_in_row();
        if (used_ > 0 || !pattern_->is_listed()) return {};
        row_list taken = pattern_->list();
        taken.origin += pass_origin_;
        if (index_ > 0 || !fit(taken.rows.size(), taken.total)) {
            const std::span<const listed_row> rest = taken.rows.subspan(index_);
            std::size_t length = 0;
            for (taken.total = 0; length < rest.size() && fit(length + 1, taken.total + rest[length].bytes());
                 ++length) {
                taken.total += rest[length].bytes();
            }
            taken.rows = rest.first(length);
        }
        if (taken.rows.empty()) return taken;
        index_ += taken.rows.size() - 1;
        rest_.count = 0;
        return taken;
    }

    // The same for several passes, which it lists anew at `to`. `fit` must allow no more than there is.
    template <class Fit>
    row_list take_list_into(listed_row* to, Fit fit) {
        left_in_row();
        const std::uint64_t first_pass = pass_origin_;
        const layout* const listed = pattern_;
        const auto next_is_in_reach = [&] {
            left_in_row();
            return pattern_ == listed &&
                   pass_origin_ - first_pass + listed_row::reach <= 2 * listed_row::reach;
        };
        std::size_t length = 0;
        std::size_t bytes = 0;
        do {
            const std::uint64_t distance = pass_origin_ - first_pass;
            const row_list more =
                take_list([&](std::size_t rows, std::size_t all) { return fit(length + rows, bytes + all); });
            if (more.rows.empty()) break;
            for (const listed_row row : more.rows) to[length++] = row.shifted(distance);
            bytes += more.bytes();
        } while (fit(length + 1, bytes + 1) && next_is_in_reach());
        return {listed->list().origin + first_pass, {to, length}, bytes};
    }

    // An array of small structs is better taken across: one field of many of them at a time, as one piece.
    // That changes the order of the bytes.
    static constexpr std::size_t most_columns = 8;
    // Of a nested layout, any section may.
    [[gnu::always_inline]] bool has_columns() const { return is_nested() || pattern_has_columns(); }
    // If it is at the start of one, takes whole structs of at most `limit` bytes in all, and calls
    // visit(a field's rows, where they are among the bytes taken). Returns those bytes.
    template <class Visit>
    std::size_t take_columns(std::size_t limit, Visit visit) {
        left_in_row();
        if (index_ != 0 || used_ != 0 || rest_.count != pattern_->piece_at(0).count) return 0;
        if (is_nested() && !pattern_has_columns()) return 0;
        std::size_t pass_bytes = 0;
        const std::size_t pieces = pattern_->piece_count();
        for (std::size_t index = 0; index < pieces; ++index) pass_bytes += pattern_->piece_at(index).bytes();
        const std::size_t passes = std::min(limit / pass_bytes, passes_ - inner_pass_);
        if (passes == 0) return 0;
        piece packed{0, 0, passes, static_cast<std::int64_t>(pass_bytes)};
        for (std::size_t index = 0; index < pieces; ++index) {
            const piece fields = pattern_->piece_at(index);
            for (std::size_t row = 0; row < fields.count; ++row) {
                packed.block = fields.block;
                visit(piece{pass_origin_ + fields.row(row), fields.block, passes, pass_stride_}, packed);
                packed.start += fields.block;
            }
        }
        pass_ += passes - 1;
        inner_pass_ += passes - 1;
        pass_origin_ += (passes - 1) * static_cast<std::uint64_t>(pass_stride_);
        index_ = pieces - 1;
        rest_.count = 0;
        return passes * pass_bytes;
    }

    // Takes as many bytes as `theirs` has, and calls visit(part of theirs, part of ours) for parts whose
    // rows correspond.
    template <class Visit>
    void match(piece theirs, Visit visit) {
        while (theirs.count > 0) {
            std::size_t rows = 1;
            if (left_in_row() >= theirs.block) {
                const piece ours = take_like(theirs);
                rows = ours.count;
                visit(piece{theirs.start, theirs.block, rows, theirs.stride}, ours);
            } else {
                std::uint64_t start = theirs.start;
                walk(theirs.block, [&](const piece& ours) {
                    visit(ours.packed_at(start), ours);
                    start += ours.bytes();
                });
            }
            theirs.drop_rows(rows);
        }
    }

private:
    bool is_nested() const { return nested_.whole != nullptr; }

    [[gnu::always_inline]] bool pattern_has_columns() const {
        constexpr std::size_t least_passes = 16;
        constexpr std::size_t longest_field = 255;
        if (passes_ < least_passes) return false;
        for (std::size_t index = 0, columns = 0; index < pattern_->piece_count(); ++index) {
            const piece fields = pattern_->piece_at(index);
            if (fields.block > longest_field || (columns += fields.count) > most_columns) return false;
        }
        return true;
    }

    [[gnu::always_inline]] void enter(const layout::leaf& copies) {
        pattern_ = copies.part;
        origin_ = pass_origin_ = copies.offset;
        stride_ = copies.stride;
        const layout::loop inner =
            pattern_->loops().empty() ? layout::loop{copies.count, copies.stride} : pattern_->loops().front();
        passes_ = inner.count;
        pass_stride_ = inner.stride;
    }

    // The section is found from the top, so that a cursor needs no stack and stays cheap to copy.
    [[gnu::noinline]] void enter_next_section() {
        layout::leaf next = nested_.whole->leaf_at(nested_.next_byte, nested_.stride);
        next.offset += nested_.origin;
        nested_.next_byte += next.count * next.part->extent().bytes;
        nested_.passes = next.count * next.part->passes();
        enter(next);
        pass_ = 0;
        rest_ = pattern_->piece_at(0).shifted(pass_origin_);
    }

    [[gnu::always_inline]] std::size_t left_in_row() {
        if (rest_.count == 0) load_next_piece();
        return rest_.block - used_;
    }

    piece take_like(const piece& model) {
        if (used_ == 0 && rest_.block == model.block) return take_rows(std::min(model.count, rest_.count));
        const std::size_t left = rest_.block - used_;
        return take_from_row(model.block, model.bytes() <= left ? model.count : left / model.block);
    }

    piece take_rows(std::size_t rows) {
        const piece taken{rest_.start, rest_.block, rows, rest_.stride};
        rest_.drop_rows(rows);
        return taken;
    }

    piece take_from_row(std::size_t block, std::size_t count) {
        const piece taken{rest_.start + used_, block, count, static_cast<std::int64_t>(block)};
        used_ += taken.bytes();
        if (used_ == rest_.block) {
            used_ = 0;
            rest_.drop_rows(1);
        }
        return taken;
    }

    [[gnu::always_inline]] void load_next_piece() {
        if (++index_ == pattern_->piece_count()) begin_next_pass();
        rest_ = pattern_->piece_at(index_);
        rest_.start += pass_origin_;
    }

    // A pass is one run through the pieces.
    [[gnu::always_inline]] void begin_next_pass() {
        index_ = 0;
        ++pass_;
        if (++inner_pass_ < passes_) {
            pass_origin_ += static_cast<std::uint64_t>(pass_stride_);
            return;
        }
        inner_pass_ = 0;
        if (pass_ == nested_.passes) return enter_next_section();
        pass_origin_ = origin_ + pattern_->offset_of_pass(pass_, stride_);
    }

    // In a nested layout, the other members are about the current section.
    struct nesting {
        const layout* whole = nullptr;
        std::uint64_t origin = 0;
        std::int64_t stride = 0;
        std::size_t next_byte = 0;  // The first after the section.
        std::size_t passes = 0;     // Of the section.
    };

    piece rest_;
    std::size_t used_ = 0;  // Of the first row of rest_.
    const layout* pattern_ = nullptr;
    std::size_t index_ = 0;
    std::size_t pass_ = 0;
    std::size_t inner_pass_ = 0;
    std::size_t passes_ = 0;  // These two are the innermost loop.
    std::int64_t pass_stride_ = 0;
    std::uint64_t origin_ = 0;
    std::uint64_t pass_origin_ = 0;
    std::int64_t stride_ = 0;
    nesting nested_;
    bool is_temporary_ = false;
};

}  // namespace farside
