// The compiler's passes, in the order in which compile() runs them.
#pragma once

#include "model/graph/graph.h"
#include "model/weights/weight_formats.h"
#include "pipe/compile/code.h"
#include "pipe/plan/layout.h"
#include "pipe/plan/plan.h"

namespace coild::pipe::code {

// lower.cpp

/// Writes each node as one or more instructions. A slice becomes a view, and a node that no result
/// depends on is left out.
Code lower(const model::Graph& graph, const model::WeightFormats& formats);

// fuse.cpp: fewer and larger steps.

/// Makes silu(x * gate) * (x * up) one product, whose columns alternate between the two. It does
/// the same for GELU, and where the two are the halves of one matrix.
void fuse_gates(Code& code);

/// Folds a scaling, a GELU, a soft cap or a residual sum into the instruction that makes its input.
void fold_epilogues(Code& code);

/// Folds the norm of each head into the rotation that follows it.
void fold_head_norms(Code& code);

/// Makes one product of those that have the same input and format, such as queries, keys and
/// values.
void join_products(Code& code);

/// Rotates queries and keys in one step where they lie side by side.
void join_rotations(Code& code);

// prepare.cpp: what the kernels need of their inputs.

/// Copies a slice for a kernel that needs whole rows, and rows that would be overwritten too soon.
void insert_copies(Code& code);

/// Puts a Shrink before each product that one of the layout's adapters changes.
void insert_adapters(Code& code, const Layout& layout);

/// Gives each instruction only the rows that the later ones need. After the last keys and values
/// are stored, that is only the rows which give a result.
void drop_unneeded_rows(Code& code);

/// Quantises the input of each quantised product, once for all the products that read it.
void quantize_inputs(Code& code);

// name.cpp

/// Names each instruction after its part in the model, such as "layer3.qkv". Audits and profiles
/// show these names.
void name_instructions(Code& code);

// place.cpp

/// Gives each result a buffer, and reuses a buffer once its last reader has run.
void assign_buffers(Code& code);

// emit.cpp

/// Writes the steps, each with the variant of its kernel and the sources of its weights.
Plan emit(const Code& code, const Layout& layout);

// shortcuts.cpp

/// For a GPU, writes the steps again for cycles with few rows, with `matvec` and fewer launches.
void add_shortcuts(Plan& plan, const Layout& layout);

}  // namespace coild::pipe::code
