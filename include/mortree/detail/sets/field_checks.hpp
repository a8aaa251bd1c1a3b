#pragma once

#include <mortree/detail/sets/field_table.hpp>
#include <mortree/span.hpp>

// How a kernel reports a bad name, type or index. The first failure goes to the owner's fault
// record, and the host words the message when it next blocks.
namespace mortree::detail {

enum class FailedCheck : Index { lookup, index, component };

/// The first check that failed in a kernel: the details of its fault.
struct Failure {
  FailedCheck check;
  Name name;
  FieldKind kind;
  TypeTag type;
  Offset index, limit;
  Offset thread, block;  ///< The block is -1 on the CPU.
};

/// Throws InputError. `declared` tells what the name really is.
[[noreturn]] void throw_failure(const Failure& failure, Span<const FieldEntry, Host> declared);

/// Keeps OpenMP out of the headers.
Offset host_thread_number();

MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE void begin_failure(Failure& failure, FailedCheck check,
                                                            const Name& name) {
  failure.check = check;
  failure.name = name;
#ifdef __CUDA_ARCH__
  failure.block = blockIdx.x + gridDim.x * (blockIdx.y + Offset{gridDim.y} * blockIdx.z);
  failure.thread = failure.block * (blockDim.x * blockDim.y * blockDim.z) + threadIdx.x +
                   blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
#else
  failure.block = -1;
  failure.thread = host_thread_number();
#endif
}

/// Whether `index` is in [0, limit). If not, that is reported.
MORTREE_HOST_DEVICE inline bool check_index(FieldTable* table, const Name& name, Offset index,
                                            Offset limit, FailedCheck check = FailedCheck::index) {
  if (0 <= index && index < limit) return true;
  report_first<Failure>(table->faults, fault_word(Fault::failed_check), [&](Failure& failure) {
    begin_failure(failure, check, name);
    table->clear_spare();
    failure.index = index;
    failure.limit = limit;
  });
  return false;
}

/// Reports that nothing is declared with that name, kind and type. With `throws_on_host`, the host
/// throws at once, since a loop there may never be followed by a call on a back end. Every register
/// that this takes on the GPU is taken from the caller's loop, so it records only what was asked
/// for, and the host works out what was wrong.
MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE void fail_lookup(FieldTable* table, const Name& name,
                                                          FieldKind kind, TypeTag type,
                                                          [[maybe_unused]] bool throws_on_host) {
  const auto describe = [&](Failure& failure) {
    begin_failure(failure, FailedCheck::lookup, name);
    failure.kind = kind;
    failure.type = type;
  };
#ifndef __CUDA_ARCH__
  if (throws_on_host) {
    Failure failure{};
    describe(failure);
    throw_failure(failure, {table->entries, most_names});
  }
#endif
  report_first<Failure>(table->faults, fault_word(Fault::failed_check), describe);
}

}  // namespace mortree::detail
