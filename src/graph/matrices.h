/* Small dense linear algebra, as loops over primitives. Every tensor is [batch, rows, columns], and
 * a turn handles one column of each matrix. The conventions are LAPACK's. */
#pragma once

#include "graph/arithmetic.h"

/* 0, 1, 2... down the rows, and along the columns. */
Node *build_row_numbers(Graph *g, Sym count);
Node *build_column_numbers(Graph *g, Sym count);
Node *build_identity(Graph *g, Sym batch, Sym rows, Sym columns);
Node *build_transposed(Graph *g, Node *a);
/* Zeros the elements for which `row keeps column` is false. OP_GE leaves the lower triangle. */
Node *build_triangle(Graph *g, Node *a, Op keeps);
/* As a column. */
Node *build_diagonal(Graph *g, Node *a);

typedef struct LuFactors {
    Node *lu;     /* the diagonal of L is left out */
    Node *pivots; /* a column: the row that changed places with each */
} LuFactors;

LuFactors build_lu(Graph *g, Node *a, bool pivots);
/* A column: where each row of L U was in the matrix. */
Node *build_row_order(Graph *g, Node *pivots, Sym rows);
/* The x with a x = b. It reads only that triangle of `a`. */
Node *build_triangular_solve(Graph *g, Node *a, Node *b, bool is_upper, bool has_unit_diagonal);
Node *build_lu_solve(Graph *g, LuFactors factors, Node *b, bool is_transposed);
/* The lower factor, of the lower triangle. */
Node *build_cholesky(Graph *g, Node *a);

typedef struct Reflectors {
    Node *vectors; /* below the diagonal; R is the rest */
    Node *scales;  /* a column */
} Reflectors;

Reflectors build_qr(Graph *g, Node *a);
/* Q b, or the transpose of Q by b. */
Node *build_reflection(Graph *g, Reflectors q, Node *b, bool is_transposed);

typedef struct Spectrum {
    Node *values; /* a row */
    Node *left;   /* columns. NULL unless they were asked for */
    Node *right;
} Spectrum;

/* Of a symmetric matrix, ascending. The vectors are `right`. */
Spectrum build_eigen(Graph *g, Node *a);
/* Descending, with min(rows, columns) vectors, or all of them. */
Spectrum build_svd(Graph *g, Node *a, bool has_vectors, bool is_full);
Node *build_matrix_exp(Graph *g, Node *a);
/* The gap from 1 to the next number at the precision of `x`. */
double epsilon_of(const Graph *g, const Node *x);
