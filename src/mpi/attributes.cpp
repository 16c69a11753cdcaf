// Attributes. Keyvals are made by the host, so that they also work on its windows.
#include <map>

#include "mpi/entry_points.hpp"
#include "mpi/fortran.hpp"
#include "mpi/served_window.hpp"

namespace farside::mpi {
namespace {

using fortran_deleter = void(fortran_integer* window, fortran_integer* keyval, MPI_Aint* value,
                             MPI_Aint* extra, fortran_integer* ierror);

struct keyval_record {
    MPI_Win_delete_attr_function* c_deleter = nullptr;
    void* c_extra = nullptr;
    fortran_deleter* fortran_delete = nullptr;
    MPI_Aint fortran_extra = 0;
    int attributes = 0;
    // The host would reuse the number, so it hears of this only when the last attribute has gone.
    bool freed = false;
};

struct keyval_registry {
    std::mutex lock;
    std::map<int, keyval_record> records;
};

void record_keyval(int keyval, const keyval_record& record) {
    auto& registry = immortal<keyval_registry>();
    const std::lock_guard guard{registry.lock};
    registry.records[keyval] = record;
}

// Also checks the keyval.
keyval_record count_attributes(int keyval, int change) {
    auto& registry = immortal<keyval_registry>();
    const std::lock_guard guard{registry.lock};
    const auto found = registry.records.find(keyval);
    if (found == registry.records.end()) {
        fail(errc::keyval, "{:#x} is not a keyval of the program's for windows. Use MPI_Win_create_keyval.",
             keyval);
    }
    found->second.attributes += change;
    const keyval_record record = found->second;
    if (record.freed && record.attributes == 0) {
        registry.records.erase(found);
        call_host<"MPI_Win_free_keyval">(&keyval);
    }
    return record;
}

MPI_Aint fortran_view(const attribute& held) {
    return held.fortran_value ? *held.fortran_value : reinterpret_cast<MPI_Aint>(held.c_value);
}

auto find_attribute(served_window& where, int keyval) {
    return std::find_if(where.attributes.begin(), where.attributes.end(),
                        [&](const attribute& each) { return each.keyval == keyval; });
}

struct attribute_value {
    void* in_c;
    MPI_Aint in_fortran;
};

std::optional<attribute_value> user_value(served_window& where, int keyval) {
    count_attributes(keyval, 0);
    const std::lock_guard guard{where.lock};
    const auto found = find_attribute(where, keyval);
    if (found == where.attributes.end()) return std::nullopt;
    return attribute_value{found->c_value, fortran_view(*found)};
}

std::optional<attribute_value> value_of(served_window& where, int keyval) {
    switch (keyval) {
        case MPI_WIN_BASE: return attribute_value{where.base, reinterpret_cast<MPI_Aint>(where.base)};
        case MPI_WIN_SIZE: return attribute_value{&where.size, where.size};
        case MPI_WIN_DISP_UNIT: return attribute_value{&where.disp_unit, where.disp_unit};
        case MPI_WIN_CREATE_FLAVOR: return attribute_value{&where.flavor, where.flavor};
        case MPI_WIN_MODEL: return attribute_value{&where.model, where.model};
        default: return user_value(where, keyval);
    }
}

// MPICH numbers each predefined keyval one higher in Fortran.
int keyval_from_fortran(fortran_integer keyval) {
#ifdef MPICH
    if (keyval > MPI_WIN_BASE && keyval <= MPI_WIN_MODEL + 1 && keyval % 2 == 0) return keyval - 1;
#endif
    return keyval;
}

void remove(served_window& where, int keyval) {
    std::optional<attribute_value> value = user_value(where, keyval);
    if (!value) return;
    keyval_record record = count_attributes(keyval, 0);
    int result = MPI_SUCCESS;
    if (record.c_deleter != nullptr) {
        result = record.c_deleter(where.handle, keyval, value->in_c, record.c_extra);
    }
    if (record.fortran_delete != nullptr) {
        fortran_integer handle = window_handle::to_integer(where.handle);
        fortran_integer key = keyval;
        record.fortran_delete(&handle, &key, &value->in_fortran, &record.fortran_extra, &result);
    }
    if (result != MPI_SUCCESS) {
        fail(errc::system, "the delete callback of keyval {:#x} returned {}, so the attribute stays.", keyval,
             result);
    }
    std::unique_lock guard{where.lock};
    const auto found = find_attribute(where, keyval);
    if (found == where.attributes.end()) return;
    where.attributes.erase(found);
    guard.unlock();
    count_attributes(keyval, -1);
}

void replace(served_window& where, attribute fresh) {
    const int keyval = fresh.keyval;
    remove(where, keyval);
    count_attributes(keyval, +1);
    const std::lock_guard guard{where.lock};
    where.attributes.push_back(std::move(fresh));
}

int create_keyval(MPI_Win_copy_attr_function* copier, MPI_Win_delete_attr_function* deleter, int* keyval,
                  void* extra) {
    const int result = call_host<"MPI_Win_create_keyval">(copier, deleter, keyval, extra);
    if (result == MPI_SUCCESS) record_keyval(*keyval, {.c_deleter = deleter, .c_extra = extra});
    return result;
}

void create_fortran_keyval(void* copier, fortran_deleter* deleter, fortran_integer* keyval, MPI_Aint* extra,
                           fortran_integer* ierror) {
    fortran_integer result = MPI_SUCCESS;
    call_host<"mpi_win_create_keyval_", void>(copier, deleter, keyval, extra, &result);
    if (result == MPI_SUCCESS) record_keyval(*keyval, {.fortran_delete = deleter, .fortran_extra = *extra});
    set_ierror(ierror, result);
}

int free_keyval(int* keyval) {
    if (keyval != nullptr) {
        auto& registry = immortal<keyval_registry>();
        const std::lock_guard guard{registry.lock};
        const auto found = registry.records.find(*keyval);
        if (found != registry.records.end() && found->second.attributes > 0) {
            found->second.freed = true;
            *keyval = MPI_KEYVAL_INVALID;
            return MPI_SUCCESS;
        }
        registry.records.erase(*keyval);
    }
    return call_host<"MPI_Win_free_keyval">(keyval);
}

int set_attribute(MPI_Win win, int keyval, void* value) {
    const auto body = [&](served_window& where) { replace(where, {keyval, nullptr, value}); };
    return serve<"MPI_Win_set_attr">(win, body, win, keyval, value);
}

int get_attribute(MPI_Win win, int keyval, void** value, int* flag) {
    const auto body = [&](served_window& where) {
        const auto found = value_of(where, keyval);
        if (found) required(value, "attribute_val") = found->in_c;
        required(flag, "flag") = found ? 1 : 0;
    };
    return serve<"MPI_Win_get_attr">(win, body, win, keyval, value, flag);
}

int delete_attribute(MPI_Win win, int keyval) {
    return serve<"MPI_Win_delete_attr">(
        win, [&](served_window& where) { remove(where, keyval); }, win, keyval);
}

void set_fortran_attribute(fortran_integer* win, fortran_integer* keyval, MPI_Aint* value,
                           fortran_integer* ierror) {
    fortran_integer result = MPI_SUCCESS;
    if (MPI_Win ours = window_from_fortran(win); ours != MPI_WIN_NULL) {
        result = serve<"MPI_Win_set_attr">(ours, [&](served_window& where) {
            auto kept = std::make_unique<MPI_Aint>(*value);
            void* in_c = kept.get();
            replace(where, {*keyval, std::move(kept), in_c});
        });
    } else {
        call_host<"mpi_win_set_attr_", void>(win, keyval, value, &result);
    }
    set_ierror(ierror, result);
}

void get_fortran_attribute(fortran_integer* win, fortran_integer* keyval, MPI_Aint* value,
                           fortran_integer* flag, fortran_integer* ierror) {
    fortran_integer result = MPI_SUCCESS;
    if (MPI_Win ours = window_from_fortran(win); ours != MPI_WIN_NULL) {
        result = serve<"MPI_Win_get_attr">(ours, [&](served_window& where) {
            const auto found = value_of(where, keyval_from_fortran(*keyval));
            if (found) *value = found->in_fortran;
            *flag = found ? 1 : 0;
        });
    } else {
        call_host<"mpi_win_get_attr_", void>(win, keyval, value, flag, &result);
    }
    set_ierror(ierror, result);
}

}  // namespace

void delete_attributes(served_window& dying) {
    while (!dying.attributes.empty()) remove(dying, dying.attributes.back().keyval);
}

void add_attribute_calls(entry_points& calls) {
    calls.add("MPI_Win_create_keyval", create_keyval);
    calls.add("MPI_Win_free_keyval", free_keyval);
    calls.add("MPI_Win_set_attr", set_attribute);
    calls.add("MPI_Win_get_attr", get_attribute);
    calls.add("MPI_Win_delete_attr", delete_attribute);
    calls.add("mpi_win_create_keyval_", create_fortran_keyval);
    calls.add("mpi_win_set_attr_", set_fortran_attribute);
    calls.add("mpi_win_get_attr_", get_fortran_attribute);
}

}  // namespace farside::mpi
