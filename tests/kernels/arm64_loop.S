/* Runs two instructions for each of TURNS, and a handful more. It needs no libc. */
	.globl	_start
_start:	ldr	x0, =TURNS
1:	subs	x0, x0, #1
	b.ne	1b
	mov	x8, #93 /* exit, with x0 now 0 */
	svc	#0
